# The sandbox's policy, with a nightly window and a freeze. The waits are short, for the tour.
apiVersion: nodesmith.io/v1
kind: ClusterPolicy
metadata: {name: sandbox}
spec:
  clusterId: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/sandbox/providers/Microsoft.ContainerService/managedClusters/sandbox
  mode: provision
  disruption: {canary: 10s, drainDeadline: 1m}
  rightsizing: {minHistory: 1m, watch: 1m}
  maintenance:
    windows:
    - {start: "01:00", end: "05:00", timeZone: Europe/London}
    freezes:
    - {start: 2027-11-26, end: 2027-11-29, timeZone: Europe/London, reason: the sales weekend}

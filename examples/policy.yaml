# Registers one cluster: nodesmith cluster apply -f examples/policy.yaml
apiVersion: nodesmith.io/v1
kind: ClusterPolicy
metadata:
  name: sandbox
spec:
  # This is the sandbox's id. `az aks show -g GROUP -n NAME --query id` prints yours.
  clusterId: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/sandbox/providers/Microsoft.ContainerService/managedClusters/sandbox
  mode: observe
  ceilings:
    launchesPerHour: 200
    usdPerHour: 100
  maintenance:
    windows:
    - {days: [Sat], start: "01:00", end: "05:00", timeZone: Europe/London}
    # freezes:
    # - {start: 2026-12-20, end: 2027-01-03, timeZone: Europe/London, reason: the holidays}
  # disruption:
  #   spotToSpot: true
  #   onlyReplica: keep
  # prices:
  #   discountPercent: 8
  #   reservations: [{vmSize: Standard_D8as_v5, count: 12}]
  #   savingsPlans: [{usdPerHour: 5, discountPercent: 31}]

# Prices for examples/running.yaml: two of its nodes are reserved. From files, the id is not used.
apiVersion: nodesmith.io/v1
kind: ClusterPolicy
metadata: {name: prod}
spec:
  clusterId: /subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/prod/providers/Microsoft.ContainerService/managedClusters/prod
  prices:
    reservations: [{vmSize: Standard_D8s_v5, count: 2}]

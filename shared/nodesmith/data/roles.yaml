# What the app's identity may do. infra/roles.bicep, `nodesmith connect`, `nodesmith doctor` and the
# tests all read this file. A cluster has the role of its mode, and the last two if it needs them.
roles:
  subscription:
    description: Reads VM sizes, quota and the outcome of operations.
    azure: [market]
    kubernetes: []
  subnet:
    description: Puts new nodes into a subnet of your own.
    azure: [subnet]
    kubernetes: []
  observe:
    description: Reads a cluster.
    azure: [reading]
    kubernetes: [reading]
  provision:
    description: Launches, drains and removes a cluster's nodes.
    azure: [reading, pools]
    kubernetes: [reading, draining, launching]
  assist:
    description: Gives NAP maintenance windows, and rebalances its nodes.
    azure: [reading]
    kubernetes: [reading, draining, nodePools]
  migrations:
    description: Changes a cluster's settings and its agent pools.
    azure: [pools, cluster]
    kubernetes: [draining, launching, nodePools, migrating]
  rightsizing:
    description: Sets the requests of Deployments.
    azure: []
    kubernetes: [resizing]

azure:
  market:
  - Microsoft.Compute/skus/read
  - Microsoft.Compute/locations/usages/read
  - Microsoft.ContainerService/locations/operations/read
  - Microsoft.ContainerService/locations/operationresults/read
  - Microsoft.Features/providers/features/read
  subnet:
  - Microsoft.Network/virtualNetworks/subnets/join/action
  reading:
  - Microsoft.ContainerService/managedClusters/read
  - Microsoft.ContainerService/managedClusters/listClusterUserCredential/action
  - Microsoft.ContainerService/managedClusters/maintenanceConfigurations/read
  - Microsoft.ContainerService/managedClusters/agentPools/read
  - Microsoft.ContainerService/managedClusters/agentPools/machines/read
  - Microsoft.ContainerService/managedClusters/agentPools/upgradeProfiles/read
  pools:
  - Microsoft.ContainerService/managedClusters/agentPools/write
  - Microsoft.ContainerService/managedClusters/agentPools/delete
  - Microsoft.ContainerService/managedClusters/agentPools/deleteMachines/action
  cluster:
  - Microsoft.ContainerService/managedClusters/write

kubernetes:
  reading:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods, podtemplates, services, namespaces], verbs: [list]}
  - {apiGroups: [""], resources: [limitranges, persistentvolumeclaims, persistentvolumes], verbs: [list]}
  - {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [list]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes], verbs: [list]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]}
  # To tell a real Karpenter or cluster autoscaler from a tenant's copy.
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: [list]}
  - {apiGroups: [karpenter.sh], resources: [nodepools, nodeclaims, nodeoverlays], verbs: [list]}
  - {apiGroups: [karpenter.azure.com], resources: [aksnodeclasses], verbs: [list]}
  - {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers], verbs: [list]}
  - {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [list]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
  - {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [list]}
  # The last three are for a migration's preflight.
  - {apiGroups: [""], resources: [namespaces], resourceNames: [nodesmith], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [azure-ip-masq-agent-config], verbs: [get]}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
    - nodepools.karpenter.sh
    - nodeclaims.karpenter.sh
    - nodeoverlays.karpenter.sh
    - aksnodeclasses.karpenter.azure.com
    verbs: [get]
  draining:
  - {apiGroups: [""], resources: [nodes], verbs: [patch, delete]}
  - {apiGroups: [""], resources: [pods/eviction, events], verbs: [create]}
  # A pod is patched to land it, or to move a single replica. It is deleted only from a lost node,
  # or at the end of a terminationGracePeriod.
  - {apiGroups: [""], resources: [pods], verbs: [patch, delete]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list]}
  launching:
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [karpenter.sh], resources: [nodepools/status], verbs: [patch]}
  nodePools:
  - {apiGroups: [karpenter.sh], resources: [nodepools], verbs: [get, create, patch, delete]}
  migrating:
  - {apiGroups: [karpenter.azure.com], resources: [aksnodeclasses], verbs: [get, create, delete]}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
    - nodepools.karpenter.sh
    - nodeclaims.karpenter.sh
    - nodeoverlays.karpenter.sh
    - aksnodeclasses.karpenter.azure.com
    verbs: [patch]
  # To stop a self-hosted Karpenter or cluster autoscaler.
  - {apiGroups: [apps], resources: [deployments/scale], verbs: [patch]}
  # Placeholder pods, which have NAP launch nodes ahead of a wave.
  - {apiGroups: [""], resources: [pods], verbs: [create], namespace: nodesmith}
  resizing:
  - {apiGroups: [apps], resources: [deployments], verbs: [get, patch]}

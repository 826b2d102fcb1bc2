// A cluster's own events: rolls of its node pools, and news of Kubernetes versions.

param name string
param clusterName string
param tags object
param storageId string
param senderId string

resource cluster 'Microsoft.ContainerService/managedClusters@2024-02-01' existing = {
  name: clusterName
}

module events 'events.bicep' = {
  name: '${name}-topic-${uniqueString(cluster.id)}'
  params: {
    name: '${name}-${replace(clusterName, '_', '-')}'
    location: cluster.location
    tags: tags
    source: cluster.id
    topicType: 'Microsoft.ContainerService.ManagedClusters'
    storageId: storageId
    senderId: senderId
  }
}

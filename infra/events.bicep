// One system topic, delivered to the app's queue. What cannot be delivered is kept as a blob.

param name string
param location string
param tags object
param source string
param topicType string
param filter object = {}
param storageId string
param senderId string

var asSender = { type: 'UserAssigned', userAssignedIdentity: senderId }

resource topic 'Microsoft.EventGrid/systemTopics@2022-06-15' = {
  name: name
  location: location
  tags: tags
  identity: { type: 'UserAssigned', userAssignedIdentities: { '${senderId}': {} } }
  properties: { source: source, topicType: topicType }
}

resource delivery 'Microsoft.EventGrid/systemTopics/eventSubscriptions@2022-06-15' = {
  parent: topic
  name: 'nodesmith'
  properties: {
    eventDeliverySchema: 'EventGridSchema'
    filter: filter
    retryPolicy: { maxDeliveryAttempts: 30, eventTimeToLiveInMinutes: 1440 }
    deliveryWithResourceIdentity: {
      identity: asSender
      destination: {
        endpointType: 'StorageQueue'
        properties: { resourceId: storageId, queueName: 'nodesmith-events' }
      }
    }
    deadLetterWithResourceIdentity: {
      identity: asSender
      deadLetterDestination: {
        endpointType: 'StorageBlob'
        properties: { resourceId: storageId, blobContainerName: 'dead-letters' }
      }
    }
  }
}

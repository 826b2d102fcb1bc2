// What the app stands on: its identity, storage, telemetry and topic. None of them takes a key.

param name string
@minLength(8)
param suffix string
param location string
param tags object
param operatorId string

var builtIn = {
  blobOwner: 'b7e6dc6d-f1e8-4753-8033-0f276bb0955b'
  blobContributor: 'ba92f5b4-2d11-453d-a403-e96b0029c9fe'
  queueContributor: '974c5e8b-45b9-4653-ba55-5f855dd0fb88'
  queueSender: 'c6a89b2d-59bc-44d0-9896-0f6e12d7b80a'
  tableContributor: '0a9a7e1f-b9d0-4cc4-a60d-0319b160aaa3'
  metricsPublisher: '3913510d-42f4-4e42-8a64-420c390055eb'
  eventSender: 'd5a91429-5739-47e2-a06b-3470a27159e7'
}

var roleType = 'Microsoft.Authorization/roleDefinitions'

resource identity 'Microsoft.ManagedIdentity/userAssignedIdentities@2023-01-31' = {
  name: 'id-${name}'
  location: location
  tags: tags
}

// Event Grid has its own, so that a topic's owner cannot act as the app.
resource sender 'Microsoft.ManagedIdentity/userAssignedIdentities@2023-01-31' = {
  name: 'id-${name}-events'
  location: location
  tags: tags
}

resource storage 'Microsoft.Storage/storageAccounts@2023-05-01' = {
  name: 'nodesmith${suffix}'
  location: location
  tags: tags
  kind: 'StorageV2'
  sku: { name: 'Standard_LRS' }
  properties: {
    allowSharedKeyAccess: false
    allowBlobPublicAccess: false
    defaultToOAuthAuthentication: true
    supportsHttpsTrafficOnly: true
    minimumTlsVersion: 'TLS1_2'
  }

  resource blobs 'blobServices' = {
    name: 'default'
    // Soft delete for blobs would keep every overwritten report.
    properties: { containerDeleteRetentionPolicy: { enabled: true, days: 14 } }

    resource state 'containers' = { name: 'nodesmith' }
    resource package 'containers' = { name: 'package' }
    resource deadLetters 'containers' = { name: 'dead-letters' }
  }

  resource queues 'queueServices' = {
    name: 'default'

    resource events 'queues' = { name: 'nodesmith-events' }
  }
}

resource workspace 'Microsoft.OperationalInsights/workspaces@2022-10-01' = {
  name: 'log-${name}'
  location: location
  tags: tags
  properties: { sku: { name: 'PerGB2018' }, retentionInDays: 30 }
}

resource insights 'Microsoft.Insights/components@2020-02-02' = {
  name: 'appi-${name}'
  location: location
  tags: tags
  kind: 'web'
  properties: { Application_Type: 'web', WorkspaceResourceId: workspace.id, DisableLocalAuth: true }
}

// Decisions and the progress of migrations are published here.
resource topic 'Microsoft.EventGrid/topics@2022-06-15' = {
  name: 'evgt-${name}-${suffix}'
  location: location
  tags: tags
  properties: { inputSchema: 'CloudEventSchemaV1_0', disableLocalAuth: true }
}

// The Functions host asks for the first. Queues and tables are for fan-out and Durable Functions.
resource onStorage 'Microsoft.Authorization/roleAssignments@2022-04-01' = [
  for role in [builtIn.blobOwner, builtIn.queueContributor, builtIn.tableContributor]: {
    name: guid(storage.id, identity.id, role)
    scope: storage
    properties: {
      principalId: identity.properties.principalId
      principalType: 'ServicePrincipal'
      roleDefinitionId: subscriptionResourceId(roleType, role)
    }
  }
]

resource onInsights 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  name: guid(insights.id, identity.id, builtIn.metricsPublisher)
  scope: insights
  properties: {
    principalId: identity.properties.principalId
    principalType: 'ServicePrincipal'
    roleDefinitionId: subscriptionResourceId(roleType, builtIn.metricsPublisher)
  }
}

resource onTopic 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  name: guid(topic.id, identity.id, builtIn.eventSender)
  scope: topic
  properties: {
    principalId: identity.properties.principalId
    principalType: 'ServicePrincipal'
    roleDefinitionId: subscriptionResourceId(roleType, builtIn.eventSender)
  }
}

resource onEvents 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  name: guid(storage.id, sender.id, builtIn.queueSender)
  scope: storage::queues::events
  properties: {
    principalId: sender.properties.principalId
    principalType: 'ServicePrincipal'
    roleDefinitionId: subscriptionResourceId(roleType, builtIn.queueSender)
  }
}

resource onDeadLetters 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  name: guid(storage.id, sender.id, builtIn.blobContributor)
  scope: storage::blobs::deadLetters
  properties: {
    principalId: sender.properties.principalId
    principalType: 'ServicePrincipal'
    roleDefinitionId: subscriptionResourceId(roleType, builtIn.blobContributor)
  }
}

// Not on the whole account, which also holds the app's code and its keys.
resource forOperator 'Microsoft.Authorization/roleAssignments@2022-04-01' = if (!empty(operatorId)) {
  name: guid(storage.id, operatorId, builtIn.blobContributor)
  scope: storage::blobs::state
  properties: { principalId: operatorId, roleDefinitionId: subscriptionResourceId(roleType, builtIn.blobContributor) }
}

output identityName string = identity.name
output principalId string = identity.properties.principalId
output senderId string = sender.id
output storageName string = storage.name
output storageId string = storage.id
output storageUrl string = storage.properties.primaryEndpoints.blob
output insightsName string = insights.name
output eventsUrl string = topic.properties.endpoint
output eventsTopicId string = topic.id

// nodesmith: one function app for many clusters. docs/deploying.md has the steps.
targetScope = 'subscription'

@description('Goes into the name of every resource.')
@minLength(2)
@maxLength(20)
param name string = 'nodesmith'

param location string = deployment().location

@description('The client id of the app registration whose roles the API checks. With none, the API and the page serve nobody.')
param apiClientId string = ''

@description('The object id of a user or group that is to run the nodesmith command.')
param operatorId string = ''

@description('Resource ids of clusters whose AKS events are to wake the app. They may be in any subscription of the tenant.')
param clusterIds string[] = []

@description('The subscription-wide events to listen to. Azure allows one system topic for each, so leave out any that has one.')
param subscriptionEvents ('resources' | 'health' | 'maintenance')[] = ['resources', 'health', 'maintenance']

@description('A subnet that is delegated to Microsoft.App/environments, for reaching private clusters.')
param subnetId string = ''

@description('Where alerts are mailed.')
param alertEmail string = ''

@description('Further action groups for the alerts.')
param actionGroupIds string[] = []

@description('Further app settings, such as NODESMITH_TICK_SECONDS.')
param settings object = {}

@description('It has to be the version that the package was built for.')
@allowed(['3.12', '3.13'])
param pythonVersion string = '3.13'

@description('Keeps an instance ready for drains and migrations, which then wait for no cold start.')
param alwaysReady bool = false

param tags object = {}

var suffix = take(uniqueString(subscription().id, name, location), 8)

resource group 'Microsoft.Resources/resourceGroups@2022-09-01' = {
  name: 'rg-${name}'
  location: location
  tags: union(tags, { 'azd-env-name': name })
}

module roles 'roles.bicep' = {
  name: '${name}-roles'
}

module base 'base.bicep' = {
  name: '${name}-base'
  scope: group
  params: { name: name, suffix: suffix, location: location, tags: tags, operatorId: operatorId }
}

module app 'app.bicep' = {
  name: '${name}-app'
  scope: group
  params: {
    name: '${name}-${suffix}'
    location: location
    tags: tags
    identityName: base.outputs.identityName
    storageName: base.outputs.storageName
    insightsName: base.outputs.insightsName
    eventsUrl: base.outputs.eventsUrl
    apiClientId: apiClientId
    subnetId: subnetId
    settings: settings
    pythonVersion: pythonVersion
    alwaysReady: alwaysReady
  }
}

module alerts 'alerts.bicep' = {
  name: '${name}-alerts'
  scope: group
  params: {
    name: name
    location: location
    tags: tags
    insightsName: base.outputs.insightsName
    email: alertEmail
    actionGroupIds: actionGroupIds
  }
}

var sources = {
  resources: {
    topicType: 'Microsoft.Resources.Subscriptions'
    filter: {
      includedEventTypes: [
        'Microsoft.Resources.ResourceWriteSuccess'
        'Microsoft.Resources.ResourceWriteFailure'
        'Microsoft.Resources.ResourceDeleteSuccess'
        'Microsoft.Resources.ResourceActionSuccess'
      ]
      advancedFilters: [
        {
          operatorType: 'StringContains'
          key: 'subject'
          values: [
            '/providers/Microsoft.ContainerService/managedClusters/'
            '/providers/Microsoft.Compute/virtualMachineScaleSets/aks-'
          ]
        }
      ]
    }
  }
  health: {
    topicType: 'Microsoft.ResourceNotifications.HealthResources'
    filter: {
      includedEventTypes: [
        'Microsoft.ResourceNotifications.HealthResources.AvailabilityStatusChanged'
        'Microsoft.ResourceNotifications.HealthResources.ResourceAnnotated'
      ]
    }
  }
  maintenance: {
    topicType: 'Microsoft.ResourceNotifications.ContainerServiceEventResources'
    filter: {
      includedEventTypes: [
        'Microsoft.ResourceNotifications.ContainerServiceEventResources.ScheduledEventEmitted'
      ]
    }
  }
}

module subscriptionTopics 'events.bicep' = [
  for source in subscriptionEvents: {
    name: '${name}-events-${source}'
    scope: group
    params: {
      name: '${name}-${source}'
      location: 'global'
      tags: tags
      source: subscription().id
      topicType: sources[source].topicType
      filter: sources[source].filter
      storageId: base.outputs.storageId
      senderId: base.outputs.senderId
    }
  }
]

// A system topic has to be beside its source.
module clusterTopics 'cluster-events.bicep' = [
  for id in clusterIds: {
    name: '${name}-events-${uniqueString(id)}'
    scope: resourceGroup(split(id, '/')[2], split(id, '/')[4])
    params: {
      name: name
      clusterName: last(split(id, '/'))
      tags: tags
      storageId: base.outputs.storageId
      senderId: base.outputs.senderId
    }
  }
]

// The nodesmith command reads these four.
output NODESMITH_STORAGE_URL string = base.outputs.storageUrl
output NODESMITH_PRINCIPAL_ID string = base.outputs.principalId
output NODESMITH_API_URL string = app.outputs.url
output NODESMITH_API_AUDIENCE string = app.outputs.audience

output AZURE_RESOURCE_GROUP string = group.name
output AZURE_FUNCTION_APP string = app.outputs.name
output EVENTS_TOPIC_ID string = base.outputs.eventsTopicId

@description('The first four, for a shell to evaluate.')
output exports string = join(
  [
    'export NODESMITH_STORAGE_URL=${base.outputs.storageUrl}'
    'NODESMITH_PRINCIPAL_ID=${base.outputs.principalId}'
    'NODESMITH_API_URL=${app.outputs.url}'
    'NODESMITH_API_AUDIENCE=${app.outputs.audience}'
  ],
  ' '
)

// The custom roles. This assigns none: `nodesmith connect` does, cluster by cluster.
targetScope = 'subscription'

var shipped = loadYamlContent('../shared/nodesmith/data/roles.yaml')
var inAzure = filter(items(shipped.roles), role => !empty(role.value.azure))

resource definitions 'Microsoft.Authorization/roleDefinitions@2022-04-01' = [
  for role in inAzure: {
    name: guid(subscription().subscriptionId, 'nodesmith', role.key)
    properties: {
      roleName: 'nodesmith ${role.key} (${subscription().subscriptionId})'
      description: role.value.description
      type: 'CustomRole'
      permissions: [{ actions: flatten(map(role.value.azure, group => shipped.azure[group])) }]
      assignableScopes: [subscription().id]
    }
  }
]

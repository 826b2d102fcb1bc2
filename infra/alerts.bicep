// Each alert looks for a marker in the app's log; control/books/health.py writes them.

param name string
param location string
param tags object
param insightsName string
param email string
param actionGroupIds string[]

resource insights 'Microsoft.Insights/components@2020-02-02' existing = {
  name: insightsName
}

resource mail 'Microsoft.Insights/actionGroups@2023-01-01' = if (!empty(email)) {
  name: 'ag-${name}'
  location: 'global'
  tags: tags
  properties: {
    groupShortName: take(name, 12)
    enabled: true
    emailReceivers: [{ name: 'operator', emailAddress: email, useCommonAlertSchema: true }]
  }
}

var alerts = [
  {
    name: 'app-silent'
    description: 'The loop has stopped: the app has shown no sign of life for 15 minutes. Run `nodesmith doctor`.'
    marker: '[loop-'
    operator: 'LessThan'
    severity: 1
  }
  {
    name: 'loop-stopped'
    description: 'The loop has stopped serving a cluster. Run `nodesmith doctor`.'
    marker: '[loop-stopped]'
    operator: 'GreaterThanOrEqual'
    severity: 1
  }
  {
    name: 'pods-stuck'
    description: 'Pods have been Pending for over 15 minutes. Run `nodesmith explain`.'
    marker: '[pods-stuck]'
    operator: 'GreaterThanOrEqual'
    severity: 2
  }
  {
    name: 'migration-halted'
    description: 'A migration has halted, and waits for a person. Run `nodesmith migrate list`.'
    marker: '[migration-halted]'
    operator: 'GreaterThanOrEqual'
    severity: 2
  }
  {
    name: 'not-scaling'
    description: 'A migration has stopped at a point where nothing adds nodes to the cluster. Run `nodesmith migrate status`.'
    marker: '[not-scaling]'
    operator: 'GreaterThanOrEqual'
    severity: 1
  }
  {
    name: 'image-failed'
    description: 'A pod failed on a replacement node, and the renewal of nodes is halted. Run `nodesmith cluster show`.'
    marker: '[image-failed]'
    operator: 'GreaterThanOrEqual'
    severity: 2
  }
  {
    name: 'node-unpatched'
    description: 'A node that is due for replacement has been blocked for a week. Run `nodesmith explain node/NAME`.'
    marker: '[node-unpatched]'
    operator: 'GreaterThanOrEqual'
    severity: 3
  }
]

resource rules 'Microsoft.Insights/scheduledQueryRules@2022-06-15' = [
  for alert in alerts: {
    name: '${name}-${alert.name}'
    location: location
    tags: tags
    kind: 'LogAlert'
    properties: {
      description: alert.description
      severity: alert.severity
      enabled: true
      scopes: [insights.id]
      evaluationFrequency: 'PT5M'
      windowSize: 'PT15M'
      autoMitigate: true
      criteria: {
        allOf: [
          {
            query: 'traces | where message startswith "${alert.marker}"'
            timeAggregation: 'Count'
            operator: alert.operator
            threshold: 1
            failingPeriods: { numberOfEvaluationPeriods: 1, minFailingPeriodsToAlert: 1 }
          }
        ]
      }
      actions: { actionGroups: concat(empty(email) ? [] : [mail.id], actionGroupIds) }
    }
  }
]

# The NodePool of paged.yaml, with a second family.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  disruption: {consolidateAfter: 30s}
  template:
    spec:
      nodeClassRef: {group: karpenter.azure.com, kind: AKSNodeClass, name: default}
      requirements:
      - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
      - {key: kubernetes.io/arch, operator: In, values: [amd64]}
      - {key: karpenter.azure.com/sku-cpu, operator: Lt, values: ["17"]}
      - {key: karpenter.azure.com/sku-family, operator: In, values: [D, E]}

# A job that no NodePool can take. Try: nodesmith explain report-0 -f examples/blocked.yaml
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: batch
spec:
  limits:
    cpu: 12
  template:
    spec:
      nodeClassRef: {group: karpenter.azure.com, kind: AKSNodeClass, name: default}
      requirements: []
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: small
spec:
  weight: 10
  limits:
    cpu: 100
  template:
    spec:
      nodeClassRef: {group: karpenter.azure.com, kind: AKSNodeClass, name: default}
      requirements:
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
        - {key: karpenter.azure.com/sku-cpu, operator: Lt, values: ["9"]}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: report
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: report
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: 12, memory: 8Gi}

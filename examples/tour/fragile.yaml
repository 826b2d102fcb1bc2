# A Deployment whose pods never become Ready on the sandbox's next node image.
apiVersion: apps/v1
kind: Deployment
metadata: {name: checkout}
spec:
  replicas: 3
  selector: {matchLabels: {app: checkout}}
  template:
    metadata:
      labels: {app: checkout}
      annotations:
        sandbox.nodesmith.io/fails-on: kubernetes.azure.com/node-image-version=AKSUbuntu-2404gen2containerd-202512.06.1
        sandbox.nodesmith.io/uses: cpu=150m,memory=300Mi
    spec:
      containers:
      - name: main
        image: registry.k8s.io/pause:3.10
        resources: {requests: {cpu: "1", memory: 1Gi}}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: checkout}}}

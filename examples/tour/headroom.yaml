# Keeps room for two more pods of fragile.yaml's Deployment.
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: checkout}
spec:
  scalableRef: {apiGroup: apps, kind: Deployment, name: checkout}
  replicas: 2

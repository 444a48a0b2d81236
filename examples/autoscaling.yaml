# Pods that scale with their load, and nodes that scale with the pods. The `batch` group has no node
# until a pod asks for one.
version: 1
name: autoscaling
region: us-east-1

network:
  zones: 2
  nat: single

nodeGroups:
  general:
    autoscale: true # installs Cluster Autoscaler
    instanceTypes: [m6i.large]
    min: 1
    desired: 1
    max: 6

  batch:
    autoscale: true
    type: selfManaged
    instanceTypes: [c6i.xlarge]
    min: 0
    desired: 0
    max: 4
    labels: { work: batch }
    taints: { batch: NoSchedule }

apps:
  web:
    image: nginx:1.29
    host: web.example.com
    resources:
      requests: { cpu: 250m, memory: 256Mi }
    autoscaling: { min: 2, max: 20, cpu: 70 }

  cruncher:
    image: busybox:1.37
    command: [sh, -c, "while sleep 60; do date; done"]
    nodeGroup: batch
    resources:
      requests: { cpu: "3", memory: 4Gi }

# EKS Auto Mode: AWS runs the nodes, the load balancing and the block storage.
# There is no node group, no load balancer controller and no core add-on.
version: 1
name: auto
region: us-east-1

tags:
  Team: shop

autoMode: # `autoMode: true` alone gives the pool `default`
  nodePools:
    default:
      limits: { cpu: 50 }
    batch:
      capacityTypes: [spot, onDemand]
      architectures: [arm64]
      taints: { batch: NoSchedule }

apps:
  web:
    image: public.ecr.aws/nginx/nginx:stable
    host: shop.example.com
    replicas: 2
    role: [AmazonS3ReadOnlyAccess]
    resources:
      requests: { cpu: 250m, memory: 256Mi }
  worker:
    image: public.ecr.aws/nginx/nginx:stable
    nodeGroup: batch

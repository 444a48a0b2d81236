"""Clusters that eksup did not make, built with boto3, kubectl and Helm as other tools build them.

Each function returns once the cluster's owner has a workload running, in the namespace `legacy`.
"""

import json
from dataclasses import dataclass, field
from functools import cached_property

import yaml

from support import foreign_controller
from support.account import tags_of
from support.network import Site, tagged
from support.waiting import eventually

VERSION = "1.35"
NAMESPACE = "legacy"
_NODE_POLICIES = (
    "AmazonEKSWorkerNodePolicy",
    "AmazonEKS_CNI_Policy",
    "AmazonEC2ContainerRegistryReadOnly",
)
_CORE_ADDONS = ("vpc-cni", "kube-proxy", "coredns")
_SUFFIX = "2026031210153042170000000"
_OBJECT_KINDS = """namespaces,nodes,pods,deployments,daemonsets,services,ingresses,serviceaccounts,
configmaps,secrets,persistentvolumeclaims,persistentvolumes,storageclasses,ingressclasses,
clusterroles,clusterrolebindings,customresourcedefinitions,mutatingwebhookconfigurations,
validatingwebhookconfigurations""".replace("\n", "")
# Each changes with time alone, or when anyone reads the resource.
_PASSING = ("AvailableIpAddressCount", "RoleLastUsed", "storedBytes", "ResponseMetadata")


@dataclass
class Foreign:
    account: object
    maker: str
    """`eksctl`, `terraform`, `console` or `auto-mode`."""
    name: str
    vpc: str
    node_groups: list = field(default_factory=list)
    ingress_class: str | None = None
    """The class by which its owner's Ingress gets an ALB, if it has one."""
    ingress_group: str | None = None
    """The group of that ALB."""

    @cached_property
    def kubectl(self):
        return self.account.kubectl(self.name)

    def describe(self):
        return self.account.eks.describe_cluster(name=self.name)["cluster"]

    def snapshot(self):
        """`{kind: {id: description}}` of the whole account and of this cluster, with all tags."""
        found = self.account.snapshot() | self._in_eks() | self._in_kubernetes()
        elb, iam = self.account.elbv2, self.account.iam
        for kind in ("loadBalancers", "targetGroups"):
            for arn, item in found.get(kind, {}).items():
                item["Tags"] = elb.describe_tags(ResourceArns=[arn])["TagDescriptions"][0]["Tags"]
        for name, role in found.get("roles", {}).items():
            role["Tags"] = iam.list_role_tags(RoleName=name)["Tags"]
            role["Attached"] = iam.list_attached_role_policies(RoleName=name)["AttachedPolicies"]
            role["Inline"] = iam.list_role_policies(RoleName=name)["PolicyNames"]
        for arn, provider in found.get("oidcProviders", {}).items():
            provider["Tags"] = iam.get_open_id_connect_provider(OpenIDConnectProviderArn=arn)[
                "Tags"
            ]
        for key, item in found.get("keys", {}).items():
            tags = self.account.kms.list_resource_tags(KeyId=key)["Tags"]
            item["Tags"] = {tag["TagKey"]: tag["TagValue"] for tag in tags}
        for group in found.get("logGroups", {}).values():
            arn = group["arn"].removesuffix(":*")
            group["Tags"] = self.account.logs.list_tags_for_resource(resourceArn=arn)["tags"]
        return {
            kind: {name: _lasting(item) for name, item in items.items()}
            for kind, items in found.items()
            if items
        }

    def _in_eks(self):
        eks, cluster, named = self.account.eks, self.describe(), {"clusterName": self.name}
        has_entries = cluster["accessConfig"]["authenticationMode"] != "CONFIG_MAP"
        principals = eks.list_access_entries(**named)["accessEntries"] if has_entries else ()

        def entry(arn):
            policies = eks.list_associated_access_policies(**named, principalArn=arn)
            described = eks.describe_access_entry(**named, principalArn=arn)["accessEntry"]
            return described | {"policies": policies["associatedAccessPolicies"]}

        return {
            "cluster": {self.name: cluster},
            "nodeGroups": {
                name: eks.describe_nodegroup(**named, nodegroupName=name)["nodegroup"]
                for name in eks.list_nodegroups(**named)["nodegroups"]
            },
            "fargateProfiles": {
                name: eks.describe_fargate_profile(**named, fargateProfileName=name)[
                    "fargateProfile"
                ]
                for name in eks.list_fargate_profiles(**named)["fargateProfileNames"]
            },
            "addons": {
                name: eks.describe_addon(**named, addonName=name)["addon"]
                for name in eks.list_addons(**named)["addons"]
            },
            "accessEntries": {arn: entry(arn) for arn in principals},
            "podIdentities": {
                one["associationId"]: one
                for one in eks.list_pod_identity_associations(**named)["associations"]
            },
        }

    def _in_kubernetes(self):
        found = {}
        for item in self.kubectl.list(_OBJECT_KINDS):
            metadata = item["metadata"]
            kept = {key: metadata.get(key) for key in ("uid", "labels", "annotations")}
            kept |= {key: item[key] for key in ("spec", "data", "rules", "subjects") if key in item}
            name = "/".join(filter(None, (metadata.get("namespace"), metadata["name"])))
            found.setdefault(item["kind"], {})[name] = kept
        return found


def _lasting(item):
    if not isinstance(item, dict):
        return item
    kept = {key: value for key, value in item.items() if key not in _PASSING}
    return kept | ({"Tags": tags_of(item)} if "Tags" in item else {})


def differences(before, after):
    """`{(kind, id): "added" | "removed" | {field: (old, new)}}` between two snapshots."""
    found = {}
    for kind in before.keys() | after.keys():
        old, new = before.get(kind, {}), after.get(kind, {})
        found |= {(kind, name): "added" for name in new.keys() - old.keys()}
        found |= {(kind, name): "removed" for name in old.keys() - new.keys()}
        for name in (name for name in old.keys() & new.keys() if old[name] != new[name]):
            pairs = {key: (old[name].get(key), new[name].get(key)) for key in old[name] | new[name]}
            found[kind, name] = {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
    return found


def _pairs(tags):
    return [{"Key": key, "Value": value} for key, value in tags.items()]


def _document(statement):
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]})


def _role(account, name, service, policies, tags=None):
    """A role that already has the name is shared, as the console's are."""
    iam = account.iam
    if name not in (role["RoleName"] for role in iam.list_roles()["Roles"]):
        actions = ["sts:AssumeRole"] + (["sts:TagSession"] if service != "ec2" else [])
        trust = _document({"Action": actions, "Principal": {"Service": f"{service}.amazonaws.com"}})
        iam.create_role(RoleName=name, AssumeRolePolicyDocument=trust, Tags=_pairs(tags or {}))
        for policy in policies:
            arn = f"arn:{account.partition}:iam::aws:policy/{policy}"
            iam.attach_role_policy(RoleName=name, PolicyArn=arn)
    return iam.get_role(RoleName=name)["Role"]["Arn"]


def _site(account, tags):
    site = Site.create(account.ec2)
    for subnet in site.public:
        account.ec2.modify_subnet_attribute(SubnetId=subnet, MapPublicIpOnLaunch={"Value": True})
    if tags:
        account.ec2.create_tags(Resources=[site.vpc.id, site.nat], Tags=_pairs(tags))
    for subnets, role in [(site.public, "elb"), (site.private, "internal-elb")]:
        marks = tags | {f"kubernetes.io/role/{role}": "1"}
        account.ec2.create_tags(Resources=subnets, Tags=_pairs(marks))
    return site


def _create(cluster, addons=(), **request):
    eks = cluster.account.eks
    eks.create_cluster(name=cluster.name, version=VERSION, **request)
    eventually(lambda: cluster.describe()["status"] == "ACTIVE", what="the cluster")
    tags = {"tags": request["tags"]} if "tags" in request else {}
    for addon in addons:
        eks.create_addon(clusterName=cluster.name, addonName=addon, **tags)


def _add_nodes(cluster, name, **request):
    eks, named = cluster.account.eks, {"clusterName": cluster.name}
    sizes = {"minSize": 1, "maxSize": 3, "desiredSize": 2}
    eks.create_nodegroup(**named, nodegroupName=name, scalingConfig=sizes, **request)
    cluster.node_groups.append(name)

    def statuses():
        yield eks.describe_nodegroup(**named, nodegroupName=name)["nodegroup"]["status"]
        for addon in eks.list_addons(**named)["addons"]:
            yield eks.describe_addon(**named, addonName=addon)["addon"]["status"]

    eventually(lambda: set(statuses()) == {"ACTIVE"}, what="the nodes and add-ons")


def _run_workload(cluster, service_type="ClusterIP", provisioner=None):
    """`billing`, with a volume if there is a provisioner, and an Ingress if there is a class."""

    def named(api_version, kind, **fields):
        metadata = {"name": "billing", "namespace": NAMESPACE}
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}

    kubectl, labels = cluster.kubectl, {"app": "billing"}
    pod = {"containers": [{"name": "billing", "image": "nginx", "ports": [{"containerPort": 80}]}]}
    objects = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}}]
    if provisioner:
        late = {"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"}
        claim = {
            "storageClassName": "billing",
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": "1Gi"}},
        }
        objects.append(named("storage.k8s.io/v1", "StorageClass", **late))
        objects.append(named("v1", "PersistentVolumeClaim", spec=claim))
        pod["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "billing"}}]
    template = {"metadata": {"labels": labels}, "spec": pod}
    pods = {"selector": {"matchLabels": labels}, "template": template}
    service = {"type": service_type, "selector": labels, "ports": [{"port": 80}]}
    objects += [named("v1", "Service", spec=service), named("apps/v1", "Deployment", spec=pods)]
    if cluster.ingress_class:
        backend = {"service": {"name": "billing", "port": {"number": 80}}}
        paths = [{"path": "/", "pathType": "Prefix", "backend": backend}]
        rules = [{"host": "billing.example.com", "http": {"paths": paths}}]
        spec = {"ingressClassName": cluster.ingress_class, "rules": rules}
        objects.append(named("networking.k8s.io/v1", "Ingress", spec=spec))
        settings = {"scheme": "internet-facing", "target-type": "ip"}
        settings |= {"group.name": cluster.ingress_group} if cluster.maker != "auto-mode" else {}
        objects[-1]["metadata"]["annotations"] = {
            f"alb.ingress.kubernetes.io/{key}": value for key, value in settings.items()
        }
    kubectl.apply(*objects)
    kubectl.run("rollout", "status", "deployment/billing", "-n", NAMESPACE)
    if cluster.ingress_class or service_type == "LoadBalancer":
        kind = "ingress" if cluster.ingress_class else "service"
        eventually(lambda: kubectl.get(kind, "billing", NAMESPACE)["status"]["loadBalancer"])
    if cluster.ingress_class:
        eventually(lambda: _has_healthy_targets(cluster), what="the owner's targets")
    eventually(
        lambda: all(one["status"]["phase"] == "Running" for one in kubectl.list("pods")),
        what="all pods to run",
    )
    return cluster


def _has_healthy_targets(cluster):
    elb = cluster.account.elbv2
    groups = elb.describe_target_groups()["TargetGroups"]
    states = [
        target["TargetHealth"]["State"]
        for group in groups
        if group["VpcId"] == cluster.vpc
        for target in elb.describe_target_health(TargetGroupArn=group["TargetGroupArn"])[
            "TargetHealthDescriptions"
        ]
    ]
    return set(states) == {"healthy"}


def like_eksctl(account, name="Legacy-Prod"):
    """Public nodes from a launch template, aws-auth alone, self-managed add-ons, a Classic ELB.

    It has no OIDC provider, Pod Identity agent or load balancer controller, and no stacks.
    """
    stack = f"eksctl-{name}"
    tags = {
        "alpha.eksctl.io/cluster-name": name,
        "alpha.eksctl.io/eksctl-version": "0.190.0",
        "eksctl.cluster.k8s.io/v1alpha1/cluster-name": name,
    }
    site = _site(account, tags)
    cluster = Foreign(account, "eksctl", name, site.vpc.id)
    role = f"{stack}-cluster-ServiceRole-1QX7T0ZK"
    group = site.vpc.group(f"{stack}-cluster-ControlPlaneSecurityGroup-8RWJ2M")
    account.ec2.create_tags(Resources=[group], Tags=_pairs(tags))
    _create(
        cluster,
        roleArn=_role(account, role, "eks", ["AmazonEKSClusterPolicy"], tags),
        resourcesVpcConfig={"subnetIds": site.public + site.private, "securityGroupIds": [group]},
        accessConfig={"authenticationMode": "CONFIG_MAP"},
        tags=tags | {"Name": f"{stack}-cluster/ControlPlane"},
    )
    tags |= {"alpha.eksctl.io/nodegroup-name": "ng-1", "alpha.eksctl.io/nodegroup-type": "managed"}
    primary_group = cluster.describe()["resourcesVpcConfig"]["clusterSecurityGroupId"]
    disk = {"VolumeSize": 80, "VolumeType": "gp3", "Iops": 3000, "Throughput": 125}
    template = account.ec2.create_launch_template(
        LaunchTemplateName=f"{stack}-nodegroup-ng-1",
        LaunchTemplateData={
            "BlockDeviceMappings": [{"DeviceName": "/dev/xvda", "Ebs": disk}],
            "MetadataOptions": {"HttpTokens": "required", "HttpPutResponseHopLimit": 2},
            "SecurityGroupIds": [primary_group],
            **tagged("instance", Name=f"{name}-ng-1-Node"),
        },
    )["LaunchTemplate"]
    role = f"{stack}-nodegroup-NodeInstanceRole-5HC4"
    _add_nodes(
        cluster,
        "ng-1",
        nodeRole=_role(account, role, "ec2", _NODE_POLICIES, tags),
        subnets=site.public,
        instanceTypes=["m5.large"],
        amiType="AL2023_x86_64_STANDARD",
        launchTemplate={"id": template["LaunchTemplateId"], "version": "1"},
        labels={"alpha.eksctl.io/cluster-name": name, "alpha.eksctl.io/nodegroup-name": "ng-1"},
        tags=tags,
    )
    user = {
        "userarn": f"arn:{account.partition}:iam::{account.id}:user/ops",
        "username": "ops",
        "groups": ["system:masters"],
    }
    lines = {"data": {"mapUsers": yaml.safe_dump([user])}}
    cluster.kubectl.patch("configmap", "aws-auth", lines, "kube-system")
    return _run_workload(cluster, service_type="LoadBalancer")


def _web_identity_role(cluster, provider, name, service_account, actions):
    issuer = provider.partition("oidc-provider/")[2]
    subject = f"system:serviceaccount:{service_account}"
    trust = {
        "Action": "sts:AssumeRoleWithWebIdentity",
        "Principal": {"Federated": provider},
        "Condition": {"StringEquals": {f"{issuer}:sub": subject}},
    }
    iam, rights = cluster.account.iam, _document({"Action": actions, "Resource": "*"})
    role = iam.create_role(RoleName=name, AssumeRolePolicyDocument=_document(trust))
    iam.put_role_policy(RoleName=name, PolicyName="rights", PolicyDocument=rights)
    return role["Role"]["Arn"]


def like_terraform(account, name="platform"):
    """Generated names, a launch template, a key, a log group, access entries and EKS add-ons.

    It has an OIDC provider and no Pod Identity agent. Its load balancer controller is the Helm
    release `edge` in the namespace `ingress`, and serves the class `corp-alb`.
    """
    tags = {"Terraform": "true", "Team": "platform"}
    site = _site(account, tags)
    cluster = Foreign(account, "terraform", name, site.vpc.id, [], "corp-alb", name)
    key_tags = [{"TagKey": key, "TagValue": value} for key, value in tags.items()]
    key = account.kms.create_key(Description=f"Secrets of {name}", Tags=key_tags)["KeyMetadata"]
    account.kms.create_alias(AliasName=f"alias/eks/{name}", TargetKeyId=key["KeyId"])
    logs = {"logGroupName": f"/aws/eks/{name}/cluster"}
    account.logs.create_log_group(**logs, tags=tags)
    account.logs.put_retention_policy(**logs, retentionInDays=90)
    role = _role(account, f"{name}-cluster-{_SUFFIX}1", "eks", ["AmazonEKSClusterPolicy"], tags)
    _create(
        cluster,
        addons=_CORE_ADDONS,
        roleArn=role,
        resourcesVpcConfig={
            "subnetIds": site.private,
            "securityGroupIds": [site.vpc.group(f"{name}-cluster-{_SUFFIX}2")],
            "endpointPrivateAccess": True,
        },
        accessConfig={"authenticationMode": "API_AND_CONFIG_MAP"},
        encryptionConfig=[{"resources": ["secrets"], "provider": {"keyArn": key["Arn"]}}],
        logging={"clusterLogging": [{"types": ["api", "audit", "authenticator"], "enabled": True}]},
        bootstrapSelfManagedAddons=False,
        tags=tags,
    )
    viewer = {"clusterName": name, "principalArn": account.role(f"{name}-viewer").arn}
    account.eks.create_access_entry(**viewer, tags=tags)
    account.eks.associate_access_policy(
        **viewer,
        policyArn=f"arn:{account.partition}:eks::aws:cluster-access-policy/AmazonEKSViewPolicy",
        accessScope={"type": "cluster"},
    )
    provider = account.iam.create_open_id_connect_provider(
        Url=cluster.describe()["identity"]["oidc"]["issuer"],
        ClientIDList=["sts.amazonaws.com"],
        Tags=_pairs(tags),
    )["OpenIDConnectProviderArn"]
    account.eks.create_addon(
        clusterName=name,
        addonName="aws-ebs-csi-driver",
        serviceAccountRoleArn=_web_identity_role(
            cluster, provider, f"{name}-ebs-csi", "kube-system:ebs-csi-controller-sa", ["ec2:*"]
        ),
        tags=tags,
    )
    template = account.ec2.create_launch_template(
        LaunchTemplateName=f"general-{_SUFFIX}3",
        LaunchTemplateData={
            "MetadataOptions": {"HttpTokens": "required", "HttpPutResponseHopLimit": 1},
            **tagged("instance", Name="general", **tags),
        },
        **tagged("launch-template", **tags),
    )["LaunchTemplate"]
    _add_nodes(
        cluster,
        f"general-{_SUFFIX}4",
        nodeRole=_role(account, f"{name}-eks-node-group-{_SUFFIX}5", "ec2", _NODE_POLICIES, tags),
        subnets=site.private,
        instanceTypes=["m6i.large"],
        launchTemplate={"id": template["LaunchTemplateId"], "version": "1"},
        updateConfig={"maxUnavailablePercentage": 33},
        tags=tags | {"Name": "general"},
    )
    actions = [f"{service}:*" for service in ("ec2", "elasticloadbalancing", "acm", "wafv2")]
    actions += ["waf-regional:*", "shield:*", "iam:CreateServiceLinkedRole"]
    service_account = f"ingress:edge-{foreign_controller.CHART}"
    role = _web_identity_role(cluster, provider, f"{name}-alb", service_account, actions)
    flags = {
        "cluster-name": name,
        "ingress-class": cluster.ingress_class,
        "aws-region": account.region,
        "aws-vpc-id": site.vpc.id,
        "default-tags": "Team=platform",
        # Its default of two minutes would be waited for.
        "lb-stabilization-monitor-interval": "1s",
    }
    foreign_controller.install(
        cluster.kubectl, "edge", "ingress", role, cluster.ingress_class, flags
    )
    return _run_workload(cluster, provisioner="ebs.csi.aws.com")


def _default_subnets(account):
    own = [{"Name": "default-for-az", "Values": ["true"]}]
    subnets = account.ec2.describe_subnets(Filters=own)["Subnets"]
    usable = [one for one in subnets if one["AvailabilityZoneId"] != "use1-az3"]
    chosen = sorted(usable, key=lambda one: one["AvailabilityZone"])[:2]
    return chosen[0]["VpcId"], [one["SubnetId"] for one in chosen]


def like_console(account, name="my_first_cluster"):
    """The default VPC, shared roles, no launch template and no tags.

    It has the Pod Identity agent, and no OIDC provider or load balancer controller.
    """
    vpc, subnets = _default_subnets(account)
    cluster = Foreign(account, "console", name, vpc)
    _create(
        cluster,
        addons=(*_CORE_ADDONS, "eks-pod-identity-agent"),
        roleArn=_role(account, "eksClusterRole", "eks", ["AmazonEKSClusterPolicy"]),
        resourcesVpcConfig={"subnetIds": subnets, "endpointPrivateAccess": True},
        accessConfig={"authenticationMode": "API"},
        bootstrapSelfManagedAddons=False,
    )
    _add_nodes(
        cluster,
        "Workers",
        nodeRole=_role(account, "AmazonEKSNodeRole", "ec2", _NODE_POLICIES),
        subnets=subnets,
        instanceTypes=["t3.medium"],
        diskSize=20,
    )
    return _run_workload(cluster)


def like_auto_mode(account, name="quick-start"):
    """The console's Auto Mode cluster, with both built-in pools and no add-on.

    Its owner made the default class `alb`, whose parameters put every Ingress on one ALB.
    """
    site = _site(account, {})
    cluster = Foreign(account, "auto-mode", name, site.vpc.id, [], "alb", "shared")
    parts = ("Cluster", "Compute", "BlockStorage", "LoadBalancing", "Networking")
    policies = [f"AmazonEKS{part}Policy" for part in parts]
    node_policies = ["AmazonEKSWorkerNodeMinimalPolicy", "AmazonEC2ContainerRegistryPullOnly"]
    _create(
        cluster,
        roleArn=_role(account, "AmazonEKSAutoClusterRole", "eks", policies),
        resourcesVpcConfig={"subnetIds": site.private, "endpointPrivateAccess": True},
        accessConfig={"authenticationMode": "API"},
        computeConfig={
            "enabled": True,
            "nodePools": ["general-purpose", "system"],
            "nodeRoleArn": _role(account, "AmazonEKSAutoNodeRole", "ec2", node_policies),
        },
        storageConfig={"blockStorage": {"enabled": True}},
        kubernetesNetworkConfig={"elasticLoadBalancing": {"enabled": True}},
        bootstrapSelfManagedAddons=False,
    )
    kubectl, api = cluster.kubectl, "eks.amazonaws.com"
    eventually(lambda: kubectl.run("get", f"ingressclassparams.{api}", expect=None).returncode == 0)
    default = {"ingressclass.kubernetes.io/is-default-class": "true"}
    parameters = {"apiGroup": api, "kind": "IngressClassParams", "name": "alb"}
    kubectl.apply(
        {
            "apiVersion": f"{api}/v1",
            "kind": "IngressClassParams",
            "metadata": {"name": "alb"},
            "spec": {"scheme": "internet-facing", "group": {"name": cluster.ingress_group}},
        },
        {
            "apiVersion": "networking.k8s.io/v1",
            "kind": "IngressClass",
            "metadata": {"name": "alb", "annotations": default},
            "spec": {"controller": f"{api}/alb", "parameters": parameters},
        },
    )
    return _run_workload(cluster, provisioner=f"ebs.csi.{api}")


MAKERS = {
    "eksctl": like_eksctl,
    "terraform": like_terraform,
    "console": like_console,
    "auto-mode": like_auto_mode,
}

//! Rules across keys. Each line breaks exactly one.

use super::*;

#[test]
fn network() {
    assert_refused("
        network: {zones: 1} => network.zones | at least 2
        network: {privateSubnets: [10.0.0.0/24]} => network.privateSubnets | at least 2
        network: {zones: 3, privateSubnets: [10.0.0.0/24, 10.0.1.0/24]} => network.privateSubnets | 2 subnets for 3 zones
        region: eu-west-1;; network: {zones: [eu-west-1a, us-east-1b]} => network.zones.1 | not in eu-west-1
        network: {privateSubnets: [10.0.0.0/23, 10.0.1.0/24]} => network.privateSubnets.1 | overlaps 10.0.0.0/23
        network: {publicSubnets: [10.0.0.0/24, 10.0.200.0/24]} => network.publicSubnets.0 | overlaps 10.0.0.0/19
        network: {privateSubnets: [10.0.0.0/24, 10.1.0.0/24]} => network.privateSubnets.1 | outside 10.0.0.0/16
        network: {privateSubnets: [10.0.0.0/24, 10.0.1.0/29]} => network.privateSubnets.1 | too small
        network: {cidr: 10.0.0.0/8} => network.cidr | /16 to /28
        network: {cidr: 10.0.0.0/24} => network.cidr | too small to derive
        network: {podCidr: 10.0.0.0/17} => network.podCidr | overlaps
        network: {podCidr: 192.168.0.0/16} => network.podCidr | does not add
        network: {ipFamily: ipv6, podCidr: 100.64.0.0/16} => network.podCidr | IPv6
        region: cn-north-1;; network: {ipFamily: ipv6} => network.ipFamily | China
        network: {vpc: vpc-1} ;; nodeDefaults: {subnets: subnet-1} => network.privateSubnets | two zones
        network: {vpc: vpc-1, nat: single, privateSubnets: [subnet-1, subnet-2]} => network.nat | existing VPC
        cluster: {serviceCidr: 10.0.0.0/12} => cluster.serviceCidr | overlaps
        cluster: {serviceCidr: 100.64.0.0/16} => cluster.serviceCidr | within
    ");
}

#[test]
fn a_variable_has_one_source() {
    assert_refused("
        apps: {a: {image: x, env: {A: {secretsManager: a, value: b}}}} => apps.a.env.A.value | comes from `secretsManager`
        apps: {a: {image: x, env: {A: {secretsManager: a, parameter: b}}}} => apps.a.env.A.parameter | comes from `secretsManager`
        apps: {a: {image: x, env: {A: {secretsManager: 'a:url::'}}}} => apps.a.env.A.secretsManager | goes in `key`
        apps: {a: {image: x, env: {A: {parameter: '/a:3'}}}} => apps.a.env.A.parameter | without a version
        apps: {a: {image: x, env: {A: {parameter: /eksup/a/record}}}} => apps.a.env.A.parameter | outside /eksup/
        apps: {a: {image: x, env: {A: {parameter: /aws/reference/secretsmanager/a}}}} => apps.a.env.A.parameter | `secretsManager`
        apps: {a: {image: x, envFrom: {secret: a, parameter: b}}} => apps.a.envFrom.0.parameter | comes from `secret`
        apps: {a: {image: x, envFrom: [{}]}} => apps.a.envFrom.0 | names no secret
        apps: {a: {image: x, envFrom: shop/db}} => apps.a.envFrom.0 | secret, secretsManager, parameter
    ");
}

#[test]
fn nodes_must_be_able_to_join() {
    assert_refused("
        network: {publicSubnets: []} => network.publicSubnets | NAT gateways need
        network: {nat: none};; loadBalancerController: false => network.nat | no route to the internet
        network: {nat: none, endpoints: [s3, ec2, sts, ecr.api]};; loadBalancerController: false => network.nat | for ecr.dkr
        network: {nat: none, endpoints: required} => network.nat | loadBalancerController.image
        network: {nat: none, endpoints: required};; loadBalancerController: false;; apps: {a: nginx} => apps.a.image | cannot pull
        network: {nat: none, endpoints: required};; loadBalancerController: false;; cluster: {endpoint: {private: false}} => cluster.endpoint.private | without NAT
        cluster: {endpoint: {private: false, publicAccessCidrs: 203.0.113.0/24}} => cluster.endpoint.private | cannot join
        cluster: {endpoint: {private: false, public: false}} => cluster.endpoint.private | no endpoint
        addons: {vpc-cni: false} => addons.vpc-cni | cannot work
        addons: {kube-proxy: {beforeCompute: false}} => addons.kube-proxy.beforeCompute | cannot become ready
        nodeDefaults: {labels: {node-role.kubernetes.io/worker: a}} => nodeGroups.main.labels.node-role.kubernetes.io/worker | cannot join
        nodeDefaults: {subnets: public, networkInterfaces: [{associatePublicIpAddress: false}]} => nodeGroups.main.networkInterfaces | cannot reach the internet
        nodeDefaults: {type: selfManaged, launchTemplate: lt-1} => nodeGroups.main.role | cannot join
    ");
    valid("network: {nat: none}\nnodeDefaults: {subnets: public}\napps: {a: nginx}");
}

#[test]
fn a_node_pools_labels_follow_karpenters_rules() {
    assert_refused("
        karpenter: {nodePools: {a: {labels: {karpenter.sh/team: web}}}} => karpenter.nodePools.a.labels.karpenter.sh/team | restricts
        karpenter: {nodePools: {a: {labels: {karpenter.sh/nodepool: a}}}} => karpenter.nodePools.a.labels.karpenter.sh/nodepool | restricts
        karpenter: {nodePools: {a: {labels: {kubernetes.io/hostname: a}}}} => karpenter.nodePools.a.labels.kubernetes.io/hostname | restricts
        karpenter: {nodePools: {a: {labels: {karpenter.k8s.aws/team: a}}}} => karpenter.nodePools.a.labels.karpenter.k8s.aws/team | restricts
        karpenter: {nodePools: {a: {spec: {template: {metadata: {labels: {x.karpenter.sh/a: b}}}}}}} => karpenter.nodePools.a.spec.template.metadata.labels.x.karpenter.sh/a | restricts
        karpenter: {nodePools: {a: {spec: {template: {spec: {requirements: [{key: karpenter.sh/zone}]}}}}}} => karpenter.nodePools.a.spec.template.spec.requirements.0.key | restricts
    ");
    for label in [
        "node-role.kubernetes.io/batch",
        "karpenter.sh/capacity-type",
        "karpenter.k8s.aws/instance-family",
    ] {
        valid(&format!(
            "karpenter: {{nodePools: {{a: {{labels: {{{label}: spot}}}}}}}}"
        ));
    }
}

#[test]
fn compute() {
    assert_refused("
        nodeGroups: {a: {desired: 4, max: 3}} => nodeGroups.a.desired | not between
        nodeGroups: {a: {max: 0}} => nodeGroups.a.max | at least 1
        nodeGroups: {a: {max: 3, update: {maxUnavailable: 4}}} => nodeGroups.a.update.maxUnavailable | max of 3
        cluster: {version: 1.33};; nodeGroups: {a: {amiType: AL2_x86_64}} => nodeGroups.a.amiType | no AL2
        nodeGroups: {a: {hibernation: true}} => nodeGroups.a.hibernation | selfManaged
        nodeGroups: {a: {type: selfManaged, nodeRepair: true}} => nodeGroups.a.nodeRepair | only a managed
        nodeGroups: {a: {launchTemplate: lt-1, disk: 30}} => nodeGroups.a.disk | existing launch template
        nodeGroups: {a: {type: selfManaged, launchTemplate: lt-1, role: 'arn:aws:iam::111122223333:role/r', amiType: AL2023}} => nodeGroups.a.amiType | its own image
        nodeGroups: {a: {disk: 10}} => nodeGroups.a.disk.size | 20 GiB
        nodeGroups: {a: {disk: {type: io2}}} => nodeGroups.a.disk | needs `iops`
        nodeGroups: {a: {amiType: BOTTLEROCKET, userData: {before: ls}}} => nodeGroups.a.userData.before | TOML
        nodeGroups: {a: {userData: {custom: ls}}} => nodeGroups.a.userData.custom | MIME
        nodeGroups: {a: {placement: cluster, zones: 2}} => nodeGroups.a.zones | one zone
        nodeGroups: {a: {schedules: {off: {cron: '0 0 * * *', desired: 0}}}} => nodeGroups.a.schedules.off | below the group's min
        nodeGroups: {a: {type: selfManaged, capacityType: spot, autoScaling: {warmPool: true}}} => nodeGroups.a.autoScaling.warmPool | spot
        nodeGroups: {a: {taints: {gpu: }}};; loadBalancerController: false => nodeGroups | CoreDNS has nowhere
        fargateProfiles: {kube-system: };; apps: {a: a} => apps.a | nowhere to run
        fargateProfiles: {kube-system: };; karpenter: {namespace: k} => karpenter | nowhere to run
        fargateProfiles: {eks-a: kube-system} => fargateProfiles.eks-a | reserves
        fargateProfiles: {a: [kube-system, b, c, d, e, f]} => fargateProfiles.a.selectors | at most 5
        fargateProfiles: {a: '*'};; serviceAccounts: {a: {identity: podIdentity}} => serviceAccounts.a.identity | Fargate has no
        karpenter: {nodePools: {a: {nodeClass: b}}} => karpenter.nodePools.a.nodeClass | no such
    ");
    let script = "x".repeat(16 * 1024 + 1);
    assert_refused(&format!(
        "nodeGroups: {{a: {{userData: {{after: {script}}}}}}} => nodeGroups.a.userData | 16 KB"
    ));
}

#[test]
fn cluster_and_identity() {
    assert_refused("
        tags: {'eksup:env': a} => tags.eksup:env | reserved
        tags: {'AWS:a': a} => tags.AWS:a | reserved
        tags: {Env: a, env: b} => tags.env | one tag
        cluster: {logs: {types: api, retentionDays: 10}} => cluster.logs.retentionDays | no such retention
        cluster: {logs: {keep: true}} => cluster.logs | no log
        cluster: {role: {arn: 'arn:aws:iam::111122223333:role/a', name: b}} => cluster.role.name | existing role
        region: cn-north-1;; cluster: {role: 'arn:aws:iam::111122223333:role/a'} => cluster.role.arn | aws-cn
        region: eu-west-1;; cluster: {encryption: 'arn:aws:kms:us-east-1:111122223333:key/a'} => cluster.encryption.arn | in us-east-1
        cluster: {securityGroup: {rules: {a: {ports: 22}}}} => cluster.securityGroup.rules.a | `from` or `to`
        cluster: {securityGroup: {rules: {a: {from: nodes}}}} => cluster.securityGroup.rules.a | `ports` is missing
        cluster: {role: {statements: [{actions: 's3:Get*'}]}} => cluster.role.statements.0 | `resources`
        nodeDefaults: {role: {name: n}};; nodeGroups: {a: , b: } => nodeGroups.b.role.name | same name
        users: {admin: };; access: {admins: admn} => access.admins.0 | did you mean `admin`?
        users: {a: };; access: {admins: a, auditors: a} => access.auditors.0 | one access entry
        users: {a: };; access: {entries: {a: {groups: 'system:masters'}}} => access.entries.a.groups | reserves
        users: {a: {pgpKey: minimal.yaml}} => users.a.pgpKey | not an ASCII-armoured
        access: {authenticationMode: api, awsAuth: {accounts: 111122223333}} => access.authenticationMode | ignores aws-auth
        addons: {a: {role: [Policy]}} => addons.a | serviceAccount
    ");
}

#[test]
fn apps() {
    assert_refused("
        apps: {a: {image: a, host: a.com, path: /x}, b: {image: a, host: A.com, path: /x/}} => apps.b.host | `a` also serves
        apps: {a: {image: a, path: /x}} => apps.a.path | no Ingress
        apps: {a: {image: a, host: a.com}};; loadBalancerController: false => apps.a.host | no controller
        apps: {a: {image: a, host: a.com, group: g}, b: {image: a, host: b.com, group: g, scheme: internal}} => apps.b.scheme | shares the load balancer
        apps: {a: {image: a, host: a.com, annotations: {alb.ingress.kubernetes.io/scheme: internal}}} => apps.a.annotations.alb.ingress.kubernetes.io/scheme | the app's `scheme`
        apps: {a: {image: a, autoscaling: {max: 2}}} => apps.a.autoscaling | resources.requests.cpu
        apps: {a: {image: a, resources: {requests: {memory: 1Gi}, limits: {memory: 1G}}}} => apps.a.resources.requests.memory | more than the limit
        apps: {a: {image: a, probes: {liveness: /}}} => apps.a.probes.liveness | no port
        serviceAccounts: {s: {namespace: n}};; apps: {a: {image: a, serviceAccount: s}} => apps.a.serviceAccount | namespace `n`
        serviceAccounts: {s: {name: n}};; apps: {a: {image: a, serviceAccount: s}} => apps.a.serviceAccount | use `n`
        apps: {a: {image: a, host: a.com}, b: {image: a, host: b.com, group: demo, scheme: internal}} => apps.b.scheme | shares the load balancer
        charts: {a: {chart: 'https://example.com/a-1.0.0.tgz', version: 2.0.0}} => charts.a.chart | plain URL
        karpenter: {chart: 'https://example.com/a-1.0.0.tgz'} => karpenter.chart | plain URL
        host: shared;; network: {nat: single} => network | only apps
        manifests: nowhere => manifests.0 | does not exist
        charts: {a: 'oci://example.com/a'} => charts.a | add `version`
        host: shared;; network: {nat: single} => network | only apps
        host: demo => host | its own host
        host: shared;; apps: {a: {image: a, namespace: kube-system}} => apps.a.namespace | preview's own
        host: shared;; apps: {a: {image: a, host: a.com, annotations: {alb.ingress.kubernetes.io/inbound-cidrs: a}}} => apps.a.annotations.alb.ingress.kubernetes.io/inbound-cidrs | host's load balancer
    ");
}

#[test]
fn a_load_balancer_holds_a_hundred_rules() {
    let apps: String = (0..100)
        .map(|n| format!("  a{n}: {{image: a, host: a{n}.example.com}}\n"))
        .collect();
    valid(&format!(
        "apps:\n{apps}  b: {{image: a, host: b.example.com, group: more}}"
    ));
    let https = "{certificate: 'arn:aws:acm:us-east-1:111122223333:certificate/a', ";
    for apps in [
        format!("{apps}  b: {{image: a, host: b.example.com}}"),
        apps.replacen('{', https, 1),
    ] {
        let errors = refusals(&format!("apps:\n{apps}"));
        assert!(
            matches!(&errors[..], [one] if one.contains("need 101 rules")),
            "{errors:?}"
        );
    }
}

#[test]
fn a_session_name_follows_a_colon() {
    assert_refused("
        access: {entries: {a: {principal: 'arn:aws:iam::111122223333:role/a', username: 'dev-{{SessionName}}'}}} => access.entries.a.username | needs a colon
        access: {entries: {a: {principal: 'arn:aws:iam::111122223333:role/a', username: '{{SessionNameRaw}}:dev'}}} => access.entries.a.username | needs a colon
    ");
    valid(
        "access: {entries: {a: {principal: 'arn:aws:iam::111122223333:role/a', username: 'dev:x-{{SessionName}}'}}}",
    );
}

#[test]
fn the_region_is_in_a_known_partition() {
    assert_refused(
        "
        region: eusc-de-east-1 => region | cannot use the region
        region: us-isob-east-1 => region | cannot use the region
        region: eu-isoe-west-1;; host: staging => region | cannot use the region
    ",
    );
}

#[test]
fn going_without_what_eksup_usually_makes() {
    assert_refused("
        nodeGroups: {a: {launchTemplate: false, kubelet: {maxPods: 9}}} => nodeGroups.a.kubelet | needs a launch template
        nodeGroups: {a: {launchTemplate: false, disk: {size: 30, type: gp2}}} => nodeGroups.a.disk.type | needs a launch template
        nodeGroups: {a: {launchTemplate: false, type: selfManaged}} => nodeGroups.a.launchTemplate | only a managed group
        nodeGroups: {a: {remoteAccess: {sshKey: k}}} => nodeGroups.a.remoteAccess | launchTemplate: false
        nodeGroups: {a: {version: '1.34'}} => nodeGroups.a.version | not in the file
        cluster: {version: '1.33'};; nodeGroups: {a: {version: '1.34'}} => nodeGroups.a.version | ahead
        cluster: {version: '1.36'};; nodeGroups: {a: {version: '1.32'}} => nodeGroups.a.version | at most 3
        cluster: {nodeSecurityGroup: false, attachPrimarySecurityGroup: false} => cluster.attachPrimarySecurityGroup | reach each other
        cluster: {nodeSecurityGroup: false, securityGroup: {rules: {a: {ports: 1, from: nodes}}}} => cluster.securityGroup.rules.a | turns off
        access: {authenticationMode: configMap};; autoMode: true => access.authenticationMode | no access entries
        addons: {coredns: {type: selfManaged, preserve: true}} => addons.coredns.preserve | self-managed
        loadBalancerController: {existing: true, replicas: 1} => loadBalancerController.replicas | existing controller
    ");
}

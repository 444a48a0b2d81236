"""What an account's load balancers serve."""

from support.account import tags_of


def by_group(account):
    """Each application load balancer, with its `Tags`, by its Ingress group."""
    groups = {}
    for found in account.elbv2.describe_load_balancers()["LoadBalancers"]:
        (tags,) = account.elbv2.describe_tags(ResourceArns=[found["LoadBalancerArn"]])[
            "TagDescriptions"
        ]
        marks = tags_of(tags)
        group = marks.get("ingress.k8s.aws/stack") or marks.get("ingress.eks.amazonaws.com/stack")
        assert group not in groups, f"two load balancers serve {group}"
        groups[group] = found | {"Tags": tags["Tags"]}
    return groups


def _values(rule, field, config):
    conditions = [condition for condition in rule["Conditions"] if condition["Field"] == field]
    return [value for found in conditions for value in found.get(config, found)["Values"]]


def _outcome(account, action):
    if action["Type"] == "redirect":
        return f"redirect to {action['RedirectConfig']['Protocol']}"
    group = (
        action.get("TargetGroupArn") or action["ForwardConfig"]["TargetGroups"][0]["TargetGroupArn"]
    )
    targets = account.elbv2.describe_target_health(TargetGroupArn=group)["TargetHealthDescriptions"]
    states = [target["TargetHealth"]["State"] for target in targets]
    return [state for state in states if state != "draining"]


def routes(account, group):
    """`{(port, host, first path pattern): its targets' states, or a redirect}`, in rule order."""
    arn = by_group(account)[group]["LoadBalancerArn"]
    found = {}
    for listener in account.elbv2.describe_listeners(LoadBalancerArn=arn)["Listeners"]:
        rules = account.elbv2.describe_rules(ListenerArn=listener["ListenerArn"])["Rules"]
        own = [rule for rule in rules if not rule["IsDefault"]]
        for rule in sorted(own, key=lambda rule: int(rule["Priority"])):
            (host,) = _values(rule, "host-header", "HostHeaderConfig")
            path = _values(rule, "path-pattern", "PathPatternConfig")[0]
            found[listener["Port"], host, path] = _outcome(account, rule["Actions"][0])
    return found

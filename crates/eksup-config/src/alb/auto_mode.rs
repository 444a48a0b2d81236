//! The annotations that the load balancer controller reads and Auto Mode does not.

use super::PREFIX;

const SERVICE_PREFIX: &str = "service.beta.kubernetes.io/";

/// What to do instead, if Auto Mode would ignore this annotation of an Ingress or a Service.
pub fn unsupported_by_auto_mode(key: &str, value: &str) -> Option<&'static str> {
    if key == "kubernetes.io/ingress.class" {
        return Some("remove it; Auto Mode goes by `spec.ingressClassName`");
    }
    if let Some(name) = key.strip_prefix(SERVICE_PREFIX) {
        return of_service(name.strip_prefix("aws-").unwrap_or(name));
    }
    Some(match key.strip_prefix(PREFIX)? {
        "group.name" => {
            "remove it, and name the group's class, `eksup-GROUP`, in `spec.ingressClassName`"
        }
        "waf-acl-id" | "web-acl-id" => "use `wafv2-acl-arn`",
        "shield-advanced-protection" => {
            "protect the load balancer in Shield itself, or set `loadBalancerController: true`"
        }
        "auth-type" if value == "oidc" => "use `cognito`, or set `loadBalancerController: true`",
        name if name.starts_with("listener-attributes.") => {
            "remove it, or set `loadBalancerController: true`"
        }
        _ => return None,
    })
}

fn of_service(name: &str) -> Option<&'static str> {
    Some(match name.strip_prefix("load-balancer-")? {
        "source-ranges" => "use `spec.loadBalancerSourceRanges`",
        "type" => "use `spec.loadBalancerClass: eks.amazonaws.com/nlb`",
        "internal" => "use `aws-load-balancer-scheme`",
        "proxy-protocol" => "use `aws-load-balancer-target-group-attributes`",
        "cross-zone-load-balancing-enabled" => "use `aws-load-balancer-attributes`",
        name if name.starts_with("access-log-") => "use `aws-load-balancer-attributes`",
        _ => return None,
    })
}

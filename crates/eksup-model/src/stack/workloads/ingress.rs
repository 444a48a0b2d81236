//! The Ingresses that put an app on its group's load balancer.

use eksup_config::{IpFamily, Scheme};
use serde_json::{Value, json};

use super::app::{self, PORT_NAME, Placed};
use crate::kinds::kube::{
    ACTION_PORT, ALB_ANNOTATION, INGRESS_CLASS, REDIRECT_SUFFIX, auto_mode, marks,
};
use crate::names;

const GROUP_LIMIT: usize = 63;
const REDIRECT_ACTION: &str = "ssl-redirect";
const DRAIN_DELAY: &str = "deregistration_delay.timeout_seconds";

impl Placed<'_> {
    /// Its Ingress group, if it has a host. A preview's default is its host's.
    pub fn group(self) -> Option<String> {
        self.app.host.as_ref()?;
        let owner = self.config.host.as_ref().unwrap_or(&self.config.name);
        let default = || default_group(owner, self.app.scheme);
        Some(self.app.group.clone().unwrap_or_else(default))
    }

    /// Whether Auto Mode builds its load balancer.
    pub fn is_on_auto_mode(self) -> bool {
        (self.group()).is_some_and(|group| self.config.auto_mode_serves(&group))
    }

    /// The Ingress that serves it, and with HTTPS a second one that redirects HTTP.
    pub fn ingresses(self) -> Vec<Value> {
        let Some(group) = self.group() else {
            return Vec::new();
        };
        let mut main = self.ingress(
            &group,
            json!({"name": self.name, "port": {"name": PORT_NAME}}),
        );
        self.annotate_health_check(&mut main);
        if let Some(certificate) = self.app.certificate_arn() {
            annotate(&mut main, "listen-ports", r#"[{"HTTPS":443}]"#);
            annotate(&mut main, "certificate-arn", certificate);
        }
        for (key, value) in &self.app.annotations {
            main["metadata"]["annotations"][key] = value.as_str().into();
        }
        annotate(
            &mut main,
            "target-group-attributes",
            &self.target_group_attributes(),
        );
        let redirect = self
            .app
            .redirect_port()
            .map(|port| self.redirect(&group, port));
        std::iter::once(main).chain(redirect).collect()
    }

    /// The controller's own `ssl-redirect` would take port 80 from every other app of the group.
    fn redirect(self, group: &str, port: u16) -> Value {
        let backend = json!({"name": REDIRECT_ACTION, "port": {"name": ACTION_PORT}});
        let mut ingress = self.ingress(group, backend);
        ingress["metadata"]["name"] = format!("{}{REDIRECT_SUFFIX}", self.name).into();
        let action = json!({
            "type": "redirect",
            "redirectConfig": {"protocol": "HTTPS", "port": port.to_string(), "statusCode": "HTTP_301"},
        });
        annotate(&mut ingress, "listen-ports", r#"[{"HTTP":80}]"#);
        annotate(
            &mut ingress,
            &format!("actions.{REDIRECT_ACTION}"),
            &action.to_string(),
        );
        let alb = self.app.alb();
        // A neighbour on port 80 that has no prefix list would be closed by this one.
        let lists = "security-group-prefix-lists";
        let is_common = |_: &&str| {
            let mut neighbours =
                app::all(self.config).filter(|one| one.group().as_deref() == Some(group));
            neighbours.all(|one| one.app.alb().get(lists) == alb.get(lists))
        };
        // Without these, it would open port 80 to everyone, or come before or after the wrong rules.
        for (name, value) in [
            ("inbound-cidrs", alb.get("inbound-cidrs")),
            (lists, alb.get(lists).filter(is_common)),
            ("group.order", alb.get("group.order")),
        ] {
            if let Some(value) = value {
                annotate(&mut ingress, name, value);
            }
        }
        ingress
    }

    fn ingress(self, group: &str, backend: Value) -> Value {
        let path =
            json!({"path": self.app.path, "pathType": "Prefix", "backend": {"service": backend}});
        let spec = json!({
            "ingressClassName": INGRESS_CLASS,
            "rules": [{"host": self.app.host, "http": {"paths": [path]}}],
        });
        let mut ingress = self.manifest("networking.k8s.io/v1", "Ingress", spec);
        let (of_group, found) = (
            auto_mode::class_of_group(group),
            self.config.ingress_classes.get(group),
        );
        if self.is_on_auto_mode() || found == Some(&of_group) {
            ingress["spec"]["ingressClassName"] = of_group.into();
        } else {
            annotate(&mut ingress, "group.name", group);
            if let Some(class) = found.filter(|class| *class != INGRESS_CLASS) {
                ingress["spec"]["ingressClassName"] = class.as_str().into();
                ingress["metadata"]["annotations"][marks::CLASS_ANNOTATION] = class.as_str().into();
            }
        }
        annotate(&mut ingress, "scheme", self.app.scheme.api());
        annotate(&mut ingress, "target-type", "ip");
        if self.config.network.ip_family == IpFamily::Ipv6 {
            annotate(&mut ingress, "ip-address-type", "dualstack");
        }
        let order = self.order();
        if order != 0 {
            annotate(&mut ingress, "group.order", &order.to_string());
        }
        ingress
    }

    fn annotate_health_check(self, ingress: &mut Value) {
        let alb = self.app.alb();
        // The controller's default calls a method that no server has, and takes that refusal.
        if alb.is_grpc() {
            return;
        }
        let readiness = self.app.probes.readiness.as_ref();
        let probe = readiness.and_then(|probe| {
            let other_port = probe.port.filter(|port| Some(*port) != self.app.port);
            // A node passes on only the app's own port.
            let is_reachable = other_port.is_none() || !alb.has_instance_targets();
            Some((probe.path.as_ref().filter(|_| is_reachable)?, other_port))
        });
        let Some((path, other_port)) = probe else {
            // With no path to ask, any answer that is not a server error shows that it serves.
            annotate(ingress, "healthcheck-path", &self.app.path);
            return annotate(ingress, "success-codes", "200-499");
        };
        annotate(ingress, "healthcheck-path", path);
        annotate(ingress, "success-codes", "200-399");
        if let Some(port) = other_port {
            annotate(ingress, "healthcheck-port", &port.to_string());
            // The probe speaks plain HTTP to that port.
            if alb.get("backend-protocol") == Some("HTTPS") && alb.get("healthcheck-port").is_none()
            {
                annotate(ingress, "healthcheck-protocol", "HTTP");
            }
        }
    }

    /// The app's own, and a short drain unless they name one.
    fn target_group_attributes(self) -> String {
        let (alb, name) = (self.app.alb(), "target-group-attributes");
        match alb.get(name).unwrap_or_default() {
            "" => format!("{DRAIN_DELAY}=30"),
            own if alb.pairs(name).contains_key(DRAIN_DELAY) => own.to_owned(),
            own => format!("{DRAIN_DELAY}=30,{own}"),
        }
    }
}

pub(super) fn default_group(owner: &str, scheme: Scheme) -> String {
    match scheme {
        Scheme::InternetFacing => names::fit(owner, GROUP_LIMIT),
        Scheme::Internal => names::fit(&format!("{owner}-internal"), GROUP_LIMIT),
    }
}

pub(super) fn annotate(ingress: &mut Value, name: &str, value: &str) {
    ingress["metadata"]["annotations"][format!("{ALB_ANNOTATION}{name}")] = value.into();
}

pub(super) fn has_certificate(ingress: &Value) -> bool {
    ingress["metadata"]["annotations"][format!("{ALB_ANNOTATION}certificate-arn")].is_string()
}

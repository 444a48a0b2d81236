//! The annotations of an Ingress, read as the AWS Load Balancer Controller reads them.
//!
//! The file's rules judge a group's apps by this, and the plan all of a group's Ingresses.

mod auto_mode;
mod settings;
mod syntax;

use std::collections::BTreeMap;

pub use auto_mode::unsupported_by_auto_mode;
pub use settings::{Effect, Setting, is_shared};
pub(crate) use syntax::expected;

use crate::{App, Scheme};

pub const PREFIX: &str = "alb.ingress.kubernetes.io/";
pub const HTTP_PORT: u16 = 80;
pub const HTTPS_PORT: u16 = 443;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Protocol {
    Http,
    Https,
}

impl Protocol {
    pub fn name(self) -> &'static str {
        match self {
            Self::Http => "HTTP",
            Self::Https => "HTTPS",
        }
    }
}

/// By name, without the prefix.
#[derive(Clone, Debug, Default)]
pub struct Annotations(BTreeMap<String, String>);

impl Annotations {
    pub fn among<'a>(all: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let own = all.into_iter().filter_map(|(key, value)| {
            Some((key.strip_prefix(PREFIX)?.to_owned(), value.to_owned()))
        });
        Self(own.collect())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn list(&self, name: &str) -> Vec<&str> {
        syntax::list(self.get(name).unwrap_or_default())
    }

    /// Empty if it is malformed.
    pub fn pairs(&self, name: &str) -> BTreeMap<String, String> {
        self.get(name).and_then(syntax::pairs).unwrap_or_default()
    }

    /// The listeners that get its rules. There are none if `listen-ports` is malformed.
    pub fn listeners(&self) -> BTreeMap<u16, Protocol> {
        match self.get("listen-ports") {
            Some(given) => syntax::listeners(given).unwrap_or_default(),
            None if self.list("certificate-arn").is_empty() => [(HTTP_PORT, Protocol::Http)].into(),
            None => [(HTTPS_PORT, Protocol::Https)].into(),
        }
    }

    pub fn listens_for(&self, protocol: Protocol) -> bool {
        self.listeners().values().any(|own| *own == protocol)
    }

    /// With `ssl-redirect` on any Ingress of its group, such a one gets no rule at all.
    pub fn is_http_only(&self) -> bool {
        self.listens_for(Protocol::Http) && !self.listens_for(Protocol::Https)
    }

    pub fn ssl_redirect(&self) -> Option<u16> {
        self.get("ssl-redirect")?.parse().ok()
    }

    pub fn is_grpc(&self) -> bool {
        self.get("backend-protocol-version") == Some("GRPC")
    }

    pub fn has_instance_targets(&self) -> bool {
        self.get("target-type") == Some("instance")
    }

    pub fn has_deletion_protection(&self) -> bool {
        let attributes = self.pairs("load-balancer-attributes");
        let value = attributes.get("deletion_protection.enabled");
        value.and_then(|value| syntax::flag(value)) == Some(true)
    }
}

impl App {
    /// Its Ingress group among the apps of `environment`. It may name a default group outright.
    pub fn group_in(&self, environment: &str) -> String {
        self.group.clone().unwrap_or_else(|| match self.scheme {
            Scheme::InternetFacing => environment.to_owned(),
            Scheme::Internal => format!("{environment}-internal"),
        })
    }

    /// Its own annotations, and those that its `scheme` and `certificate` stand for.
    pub fn alb(&self) -> Annotations {
        let given = self.annotations.iter();
        let mut all = Annotations::among(given.map(|(key, value)| (&**key, &**value)));
        all.0.insert("scheme".into(), self.scheme.api().into());
        let certificate = self.certificate_arn();
        all.0
            .extend(certificate.map(|arn| ("certificate-arn".into(), arn.into())));
        all
    }

    /// Its own, or a placeholder for the one that `dns` gives it.
    pub fn certificate_arn(&self) -> Option<&str> {
        let managed = self
            .has_managed_certificate
            .then_some("(known after apply)");
        self.certificate.as_deref().or(managed)
    }

    /// The HTTPS port to which a second Ingress redirects port 80, unless the app serves there itself.
    pub fn redirect_port(&self) -> Option<u16> {
        self.certificate_arn()?;
        let alb = self.alb();
        let mut listeners = alb.listeners();
        if listeners.contains_key(&HTTP_PORT) && alb.ssl_redirect().is_none() {
            return None;
        }
        listeners.retain(|_, protocol| *protocol == Protocol::Https);
        listeners.into_keys().min_by_key(|port| *port != HTTPS_PORT)
    }
}

//! Credentials, the region, and a client for each service.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{AppName, BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use eksup_engine::{Fault, Gate, Pace, Result};
use eksup_model::Environment;
use eksup_model::attribution::APP_NAME;
use jiff::Timestamp;

use crate::Aws;
use crate::error::{OrFault, credentials_fault};
use crate::secrets::SecretValues;
use crate::ssm::LockedCopy;
use crate::write_gate::WriteGate;

/// Credentials and a region, before AWS has been asked anything.
#[derive(Clone)]
pub struct Connection {
    pub(crate) config: SdkConfig,
    pub(crate) region: String,
    /// When the session ends that a one-time code began.
    pub(crate) mfa_expiry: Option<Timestamp>,
    pace: Pace,
}

impl Connection {
    /// Follows AWS's usual chain for whatever is not given.
    pub async fn load(profile: Option<&str>, region: Option<&str>, pace: Pace) -> Result<Self> {
        let retries = RetryConfig::standard()
            .with_max_attempts(4)
            .with_initial_backoff(pace.scaled(Duration::from_millis(500)))
            .with_max_backoff(pace.scaled(Duration::from_secs(10)));
        let timeouts = TimeoutConfig::builder()
            .connect_timeout(Duration::from_secs(10))
            .operation_attempt_timeout(Duration::from_secs(60));
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .app_name(AppName::new(APP_NAME).expect("it is only letters"))
            .retry_config(retries)
            .timeout_config(timeouts.build());
        if let Some(profile) = profile {
            loader = loader.profile_name(profile);
        }
        if let Some(region) = region {
            loader = loader.region(Region::new(region.to_owned()));
        }
        let config = loader.load().await;
        let region = config.region().map(ToString::to_string).ok_or_else(|| {
            Fault::fatal("no AWS region is set")
                .with_hint("pass --region, add `region:` to the file, or set AWS_REGION")
        })?;
        let mut connection = Self {
            config,
            region,
            mfa_expiry: None,
            pace,
        };
        // The SDK's chain prefers keys in the environment even to a profile that was asked for.
        if let Some(profile) = profile {
            connection.use_credentials(connection.profile_credentials(profile));
        }
        Ok(connection)
    }

    pub(crate) fn profile_credentials(&self, profile: &str) -> SharedCredentialsProvider {
        let region = self.config.region().cloned();
        let provider = ProfileFileCredentialsProvider::builder()
            .configure(&ProviderConfig::without_region().with_region(region))
            .profile_name(profile);
        SharedCredentialsProvider::new(provider.build())
    }

    pub(crate) fn use_credentials(&mut self, provider: SharedCredentialsProvider) {
        self.config = (self.config.to_builder().credentials_provider(provider)).build();
    }

    pub fn region(&self) -> &str {
        &self.region
    }

    pub(crate) async fn credentials(&self) -> Result<Credentials> {
        let loaded = match self.config.credentials_provider() {
            Some(provider) => provider.provide_credentials().await,
            None => Err(CredentialsError::not_loaded_no_source()),
        };
        loaded.map_err(|error| credentials_fault(&error))
    }

    /// When the credentials end, if nothing can renew them. The SDK renews those from any source but
    /// the environment, where tools that export them leave the time beside them.
    pub async fn final_expiry(&self) -> Option<Timestamp> {
        if self.mfa_expiry.is_some() {
            return self.mfa_expiry;
        }
        let variable = |name| std::env::var(name).ok();
        let expiry =
            variable("AWS_CREDENTIAL_EXPIRATION").or_else(|| variable("AWS_SESSION_EXPIRATION"))?;
        let credentials = self.credentials().await.ok()?;
        let is_exported = variable("AWS_ACCESS_KEY_ID")? == credentials.access_key_id();
        expiry
            .parse()
            .ok()
            .filter(|_| is_exported && credentials.session_token().is_some())
    }

    pub fn uses_mfa(&self) -> bool {
        self.mfa_expiry.is_some()
    }

    /// Asks AWS whose credentials these are.
    pub async fn identify(self) -> Result<Account> {
        let sts = aws_sdk_sts::Client::new(&self.config);
        // Only the first failure is reported: with no way to AWS at all, waiting helps nobody.
        let identity = match sts.get_caller_identity().send().await.or_fault() {
            Err(fault) if fault.code.is_some() && fault.class == eksup_engine::Class::Transient => {
                self.pace
                    .retry(|| async { sts.get_caller_identity().send().await.or_fault() })
                    .await?
            }
            result => result?,
        };
        Ok(Account::new(
            self,
            identity.account.unwrap_or_default(),
            identity.arn.unwrap_or_default(),
        ))
    }
}

/// A caller in one region of one account. It is cheap to clone.
#[derive(Clone)]
pub struct Account(Arc<Inner>);

struct Inner {
    connection: Connection,
    id: String,
    caller: String,
    gate: WriteGate,
    clients: Clients,
}

impl Account {
    fn new(connection: Connection, id: String, caller: String) -> Self {
        Self(Arc::new(Inner {
            connection,
            id,
            caller,
            gate: WriteGate::default(),
            clients: Clients::default(),
        }))
    }

    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// The caller's ARN as STS gives it: for a role, that of the session, without the role's path.
    pub fn caller(&self) -> &str {
        &self.0.caller
    }

    pub fn connection(&self) -> &Connection {
        &self.0.connection
    }

    pub fn region(&self) -> &str {
        self.0.connection.region()
    }

    pub fn pace(&self) -> Pace {
        self.0.connection.pace
    }

    pub fn in_region(&self, region: &str) -> Self {
        let config = self
            .0
            .connection
            .config
            .to_builder()
            .region(Region::new(region.to_owned()))
            .build();
        let connection = Connection {
            config,
            region: region.to_owned(),
            ..self.connection().clone()
        };
        Self::new(connection, self.0.id.clone(), self.0.caller.clone())
    }

    /// The caller in `region`, with the same clients where that is this one, or none is given.
    pub(crate) fn at(&self, region: Option<&str>) -> Self {
        let other = region.filter(|region| *region != self.region());
        other.map_or_else(|| self.clone(), |region| self.in_region(region))
    }

    /// Each environment has clients of its own, because each has its own lock.
    pub fn environment(&self, name: &str) -> Aws {
        let env = Environment {
            name: name.to_owned(),
            region: self.region().to_owned(),
            account: self.0.id.clone(),
            cluster: None,
        };
        Aws {
            account: self.in_region(self.region()),
            env: Arc::new(env),
            target: None,
            is_denied_group_tags: Arc::default(),
            adoption: Arc::default(),
            locked_copy: LockedCopy::default(),
            secret_values: SecretValues::default(),
        }
    }

    /// From now on every write, and every retry of one, first asks `gate`.
    pub fn guard_writes(&self, gate: Gate) {
        self.0.gate.set(gate);
    }
}

/// Makes each client on first use. One marked `once` never retries: it is for creates that take no
/// client token, where a retry after a lost reply would make a second resource.
macro_rules! clients {
    ($($name:ident: $sdk:ident $(, $once:ident)?;)*) => {
        #[derive(Default)]
        struct Clients {
            $($name: OnceLock<$sdk::Client>,)*
        }

        impl Account {
            $(pub(crate) fn $name(&self) -> &$sdk::Client {
                self.0.clients.$name.get_or_init(|| {
                    let config = $sdk::config::Builder::from(&self.0.connection.config);
                    $(let config = config.retry_config(clients!(@$once));)?
                    $sdk::Client::from_conf(config.interceptor(self.0.gate.clone()).build())
                })
            })*
        }
    };
    (@once) => { RetryConfig::disabled() };
}

clients! {
    acm: aws_sdk_acm;
    autoscaling: aws_sdk_autoscaling;
    autoscaling_once: aws_sdk_autoscaling, once;
    classic_elb: aws_sdk_elasticloadbalancing;
    cloudformation: aws_sdk_cloudformation;
    cloudtrail_once: aws_sdk_cloudtrail, once;
    ec2: aws_sdk_ec2;
    ec2_once: aws_sdk_ec2, once;
    ecr: aws_sdk_ecr;
    eks: aws_sdk_eks;
    elb: aws_sdk_elasticloadbalancingv2;
    events: aws_sdk_eventbridge;
    free_tier: aws_sdk_freetier;
    iam: aws_sdk_iam;
    kms: aws_sdk_kms;
    kms_once: aws_sdk_kms, once;
    logs: aws_sdk_cloudwatchlogs;
    pricing: aws_sdk_pricing;
    quotas: aws_sdk_servicequotas;
    route53: aws_sdk_route53;
    secrets_manager: aws_sdk_secretsmanager;
    sqs: aws_sdk_sqs;
    ssm: aws_sdk_ssm;
    ssm_once: aws_sdk_ssm, once;
}

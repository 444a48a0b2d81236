use secrecy::ExposeSecret;

use crate::base::console;
use crate::base::error::Result;
use crate::run::{Context, kubectl};

#[derive(clap::Args)]
pub struct Options {
    /// The name of any EKS cluster, in place of an environment's
    #[arg(long, value_name = "NAME", value_parser = super::doctor::cluster_name)]
    cluster: Option<String>,
}

pub async fn run(context: &Context, options: &Options) -> Result<()> {
    let token = Box::pin(kubectl::token(context, options.cluster.as_deref())).await?;
    console::result(serde_json::json!({
        "apiVersion": "client.authentication.k8s.io/v1beta1",
        "kind": "ExecCredential",
        "status": {
            "expirationTimestamp": format!("{:.0}", token.expires_at),
            "token": token.secret.expose_secret(),
        },
    }));
    Ok(())
}

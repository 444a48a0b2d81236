//! How `forget` ended.

use std::path::PathBuf;

use eksup_engine::Address;
use eksup_model::Environment;
use serde_json::{Value, json};

use crate::base::console::inert;

pub struct Forgotten {
    /// Without one, it was the whole environment.
    pub address: Option<Address>,
    pub released: Vec<Address>,
    pub terraform: Option<PathBuf>,
    /// The cluster that the environment ran on.
    pub cluster: String,
    /// The kubeconfig's context that now works without eksup, if it had one.
    pub context: Option<String>,
}

impl Forgotten {
    pub fn details(result: Option<&Self>) -> Value {
        json!({
            "released": result.map(|one| &one.released[..]).unwrap_or_default(),
            "terraform": result.and_then(|one| Some(one.terraform.as_ref()?.to_string_lossy())),
            "kubeconfigContext": result.and_then(|one| one.context.as_ref()),
        })
    }

    pub fn text(&self, env: &Environment) -> String {
        let what = (self.address.as_ref()).map_or(env.name.as_str(), Address::as_str);
        let mut lines = vec![format!(
            "{} is forgotten. It still runs, and AWS still bills for it.",
            inert(what)
        )];
        if let Some(path) = &self.terraform {
            lines.push(format!(
                "{} has the import blocks.",
                inert(&path.to_string_lossy())
            ));
        }
        lines.extend(match (&self.address, &self.context) {
            (Some(_), _) => None,
            (None, Some(context)) => Some(format!(
                "The kubeconfig's context {context} now signs in with `aws eks get-token`."
            )),
            (None, None) => Some(format!(
                "To point kubectl at it, run `aws eks update-kubeconfig --name {} --region {}`.",
                self.cluster, env.region
            )),
        });
        lines.join("\n")
    }
}

//! An eksctl `ClusterConfig` as a draft that means the same.
//!
//! Each part reads its keys and writes eksctl's defaults out. No key can go missing: whatever none of
//! them has read is named at the end. `repair` then deals with what eksup's own rules refuse.

mod access;
mod addons;
mod cluster;
mod document;
mod field;
mod images;
mod instances;
mod network;
mod nodes;
mod output;
mod repair;
mod roles;
mod service_accounts;
mod ssh;
mod unread;

use std::collections::BTreeMap;

use super::{Draft, Note};
use crate::error::Problem;
use crate::tree::Origin;
use crate::{ConfigErrors, Source, Variables};
use field::{Field, Ledger};
use output::Output;

/// `name` and `region` take the place of the file's.
pub fn convert(
    source: Source<'_>,
    name: Option<&str>,
    region: Option<&str>,
) -> Result<Draft, ConfigErrors> {
    crate::with_text(source, |text| {
        let (document, others) = document::cluster_config(text)?;
        let ledger = Ledger::default();
        let file = Field::root(&document, &ledger);
        let mut out = Output::new();
        out.draft.heading(
            "Converted from an eksctl file. Where eksctl's defaults differ, they are written out.",
        );
        for number in others {
            let reason =
                "only the first ClusterConfig is converted; import another from a file of its own";
            out.draft.note(format!("document {number}"), reason);
        }

        let cluster = cluster::convert(&file, &mut out, name, region);
        let network = network::convert(&file, &mut out, &cluster);
        nodes::convert(&file, &mut out, &cluster, &network);
        access::convert(&file, &mut out);
        addons::convert(&file, &mut out, &cluster);
        service_accounts::convert(&file, &mut out);
        addons::settle_controller(&mut out);

        let mut unread = Vec::new();
        file.unread(&mut unread);
        for Note { key, reason } in unread {
            out.draft.note(key, reason);
        }
        keep_variables(&ledger, &mut out);
        // The first round may leave out the only Fargate profile.
        for _ in 0..2 {
            if out.problems.is_empty() {
                nodes::add_empty_group_if_needed(&mut out, &network);
                repair::repair(&mut out);
            }
        }
        match out.problems.is_empty() {
            true => Ok(out.draft),
            false => Err(out.problems),
        }
    })
}

fn keep_variables(ledger: &Ledger, out: &mut Output) {
    let names = ledger.variables.borrow();
    for name in names.iter() {
        let values = BTreeMap::from([(name.clone(), "value".to_owned())]);
        let refusal = match Variables::new(&values, "own").expand(&format!("${{{name}}}")) {
            Ok((value, _)) if value == "value" => None,
            Ok(_) => Some("`${name}` means the environment's own name to eksup".to_owned()),
            Err((message, _)) => Some(message),
        };
        let problem = |message| Problem::new(&Origin::Nowhere, "", message, "rename the variable");
        out.problems.extend(refusal.map(problem));
        out.draft.keep_variable(name);
    }
    if !names.is_empty() {
        let names = Vec::from_iter(names.iter().map(String::as_str)).join(", ");
        (out.draft).heading(format!(
            "eksup expands these variables itself, without envsubst: {names}."
        ));
    }
}

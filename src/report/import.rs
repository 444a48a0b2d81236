//! An imported config, and what did not come with it.

use eksup_config::import::{Imported, Note};
use eksup_model::makers::Maker;
use eksup_model::stack::Finding;

use super::view::View;
use crate::base::console::{self, BOLD, YELLOW, inert, labelled};

/// The notes go to standard error even with `-q` or JSON, so that none is missed.
pub fn show(view: View, imported: &Imported) {
    let finding = |note: &Note| Finding::new(inert(&format!("{}: {}", note.key, note.reason)), "");
    for note in &imported.left_out {
        console::status(labelled(YELLOW, "not carried over", &finding(note)));
    }
    for note in &imported.remarks {
        console::status(labelled(BOLD, "note", &finding(note)));
    }
    match view.is_json() {
        true => console::verbatim(format_args!("{:#}", console::versioned(imported))),
        false => console::verbatim(imported.config.trim_end_matches('\n')),
    }
}

/// Who seems to have the cluster now, and how to take it over.
pub fn next_step(cluster: &str, maker: &Maker) {
    console::status(inert(&format!("The cluster {cluster}: {maker}.")));
    if !matches!(maker, Maker::Eksup(_)) {
        console::status(
            "Save this as eksup.yaml. Then `eksup plan --adopt` shows what `eksup up --adopt` takes over.",
        );
    }
}

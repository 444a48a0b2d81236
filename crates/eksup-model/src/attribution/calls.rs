//! Which API calls can change each field of each kind. The table is `calls.txt`.

use eksup_engine::FieldChange;

const EXISTENCE: &str = "-";
const ANY_OTHER: &str = "*";

#[derive(Clone, Copy)]
pub(super) struct Row {
    pub kind: &'static str,
    pub field: &'static str,
    pub service: &'static str,
    pub calls: &'static str,
    pub words: &'static str,
}

fn rows(kind: &str) -> impl Iterator<Item = Row> {
    let lines = include_str!("calls.txt").lines();
    let all = lines.filter(|line| !line.starts_with('#')).map(|line| {
        let mut cells = line.split('|').map(str::trim);
        let [kind, field, service, calls, words] =
            std::array::from_fn(|_| cells.next().unwrap_or_default());
        Row {
            kind,
            field,
            service,
            calls,
            words,
        }
    });
    all.filter(move |row| row.kind == kind)
}

pub(super) fn is_of_aws(kind: &str) -> bool {
    rows(kind).next().is_some()
}

pub(super) fn of_existence(kind: &str) -> Option<Row> {
    rows(kind).find(|row| row.field == EXISTENCE)
}

/// `None` for a field that no call changes, such as a subnet's zone.
pub(super) fn of_field(kind: &str, field: &FieldChange) -> Option<Row> {
    let tags = || {
        let row = of_existence(kind).filter(|_| field.is("tags"))?;
        let calls = match row.service {
            "ec2" => "CreateTags DeleteTags",
            _ => "TagResource UntagResource",
        };
        Some(Row {
            field: "tags",
            calls,
            words: "KEY",
            ..row
        })
    };
    (rows(kind).find(|row| field.is(row.field)))
        .or_else(tags)
        .or_else(|| rows(kind).find(|row| row.field == ANY_OTHER))
}

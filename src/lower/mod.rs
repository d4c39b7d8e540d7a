//! Values to typed stages, with a file for each stage type.

pub mod assert;
pub mod config;
mod deferred;
pub mod fields;
pub mod file;
pub mod host;
mod include;
pub mod jdbc;
pub mod job_file;
pub mod keys;
pub mod schema;
mod set;
pub mod settings;
mod sql;
mod stage;
mod stdout;
pub mod sub_job;
pub mod table;
pub mod unit;
pub mod unit_tests;

use keys::{Key, KeyShape, StageType};

/// Every stage type but plugins.
pub fn stage_types() -> impl Iterator<Item = &'static StageType> {
    static CORE: [&StageType; 9] = [
        &sql::SQL,
        &stdout::STDOUT,
        &file::FILE,
        &table::TABLE,
        &assert::ASSERT,
        &sub_job::SUB_STAGE,
        &include::INCLUDE,
        &set::SET,
        &jdbc::JDBC,
    ];
    CORE.into_iter().chain(host::TYPES)
}

pub const COMMON_KEYS: &[Key] = &[
    Key::optional("name", KeyShape::Text, "the name by which other stages read it"),
    Key::optional("type", KeyShape::Text, "the kind of stage; `sql` where it has `sql` or `sql_file`"),
    Key::optional("skip", KeyShape::Flag, "leaves the stage out"),
    Key::optional("description", KeyShape::Text, "shown in plans"),
    Key::optional("template", KeyShape::Flag, "whether Jinja applies; true in YAML and TOML, false in HOCON"),
    Key::optional("retries", KeyShape::Count, "how often to try again after a failure"),
    Key::optional("retry_delay", KeyShape::Duration, "the wait before the first retry, which then doubles"),
    Key::optional("timeout", KeyShape::Duration, "the time limit of each try"),
];

pub const JOB_KEYS: &[Key] = &[
    Key::required("stage", KeyShape::Any, "the list of stages"),
    Key::optional("vars", KeyShape::Map, "variables with their defaults"),
    Key::optional("required_vars", KeyShape::Texts, "variables that must come from -i or --vars"),
    Key::optional("raw_vars", KeyShape::Texts, "variables whose values are code"),
    Key::optional("macros", KeyShape::Texts, "files of Jinja macros"),
    Key::optional("on_failure", KeyShape::Any, "stages that run after a failure"),
    Key::optional("finally", KeyShape::Any, "stages that run after any end of a run"),
    Key::optional("settings", KeyShape::Map, "`database`, `extensions` and any DuckDB setting"),
    Key::optional("unit_tests", KeyShape::Any, "tests for `ulc test`"),
];

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn every_key_of_a_job_is_described() {
        let described: BTreeSet<&str> = super::JOB_KEYS.iter().map(|key| key.name).collect();
        assert_eq!(described, crate::resolve::scope::JOB_KEYS.into());
    }
}

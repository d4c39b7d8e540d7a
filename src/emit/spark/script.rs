//! A plan as one Spark SQL script, for `spark-sql -f`.

use std::collections::HashMap;

use super::SETTINGS;
use super::translator::{Context, Relation};
use super::types::string;
use super::views::{Views, inputs_of, spark_sql, used_part};
use crate::analyze::overlap::Writes;
use crate::emit::secrets::{HOLDS_A_SECRET, file_holds_a_secret, sql_holds_a_secret};
use crate::ir::file::{File, FileSource, Format};
use crate::ir::graph::{Node, NodeId};
use crate::ir::hole::holes;
use crate::ir::job::Kind;
use crate::ir::plan::{Action, Placement, Plan};
use crate::source::Loader;
use crate::sql::quote;

pub struct Script {
    pub text: String,
    /// The stages that a script cannot do, each with the reason. It then stops before its first effect.
    pub obstacles: Vec<(String, String)>,
}

struct Writer<'a> {
    context: &'a Context<'a>,
    plan: &'a Plan,
    writes: Writes<'a>,
    views: Views,
    relations: HashMap<NodeId, Relation>,
    script: Script,
}

pub fn script(context: &Context<'_>, plan: &Plan, loader: &dyn Loader) -> Script {
    let (writes, script) = (Writes::of(&plan.graph, loader), Script { text: String::new(), obstacles: Vec::new() });
    let mut writer = Writer { context, plan, writes, views: Views::default(), relations: HashMap::new(), script };
    for step in &plan.steps {
        for &id in step.action.nodes() {
            let sources = plan.closure(plan.graph.nodes[id].sources());
            sources.into_iter().filter(|&source| plan.is_cte(source)).for_each(|source| writer.query(source));
            match step.action {
                Action::Store(_) | Action::View(_) => writer.query(id),
                Action::Outputs(_) | Action::Run(_) => writer.effect(&plan.graph.nodes[id]),
            }
        }
    }
    let Script { text, obstacles } = writer.script;
    let mut head: String = SETTINGS.iter().map(|(key, value)| format!("SET {key}={value};\n")).collect();
    if !obstacles.is_empty() {
        let stages: Vec<&str> = obstacles.iter().map(|(stage, _)| stage.as_str()).collect();
        let message = format!("this job needs `ulc run --engine spark`, for: {}", stages.join(", "));
        head += &format!("\nSELECT raise_error({});\n", string(&message));
    }
    Script { text: head + &text, obstacles }
}

impl Writer<'_> {
    fn query(&mut self, id: NodeId) {
        let (node, decision) = (&self.plan.graph.nodes[id], &self.plan.decisions[id]);
        let is_tried = self.relations.contains_key(&id) || self.script.obstacles.iter().any(|it| it.0 == node.label());
        let Some(inputs) = inputs_of(node, &self.relations).filter(|_| !is_tried) else { return };
        let source = spark_sql(node).or(node.query().map(|query| &query.source));
        let text = source.map(|source| source.value.as_str());
        if let Some(hole) = holes(text.unwrap_or_default()).pop() {
            return self.obstacle(node, format!("it uses `{}`, which is known only in a run, or with -i", hole.name));
        } else if source.is_some_and(|source| sql_holds_a_secret(source, &source.value)) {
            return self.obstacle(node, HOLDS_A_SECRET.into());
        } else if !self.writes.changing(&node.access.reads).is_empty() {
            return self.obstacle(node, "it reads what the job writes".into());
        }
        let mut relation = match self.views.stage(self.context, node, &inputs) {
            Ok(relation) if relation.columns.is_empty() => {
                return self.obstacle(node, "DuckDB cannot tell its columns".into());
            }
            Ok(relation) if spark_sql(node).is_some() => self.views.retyped(&relation, relation.columns.clone()),
            Ok(relation) => relation,
            Err(refusal) => return self.obstacle(node, refusal.message),
        };
        self.heading(node, "");
        if matches!(decision.placement, Placement::Stored | Placement::Shared) {
            let used = decision.columns.as_ref().or(self.plan.used_columns.get(&id));
            let table = self.views.fresh_name(&node.name);
            self.add(&format!(
                "-- cached: {}\nCACHE TABLE {table} AS {}",
                quote::comment(&decision.reason),
                used_part(&relation, used, None)
            ));
            relation = self.views.widened(&table, &relation.columns, used);
        }
        self.flush();
        self.relations.insert(id, relation);
    }

    fn effect(&mut self, node: &Node) {
        let input =
            node.inputs.first().and_then(|input| self.relations.get(input)).map(|relation| relation.sql.clone());
        let statements = match (&node.stage.kind, input) {
            (Kind::Stdout(stdout), Some(input)) => vec![format!("SELECT * FROM {input} LIMIT {}", stdout.limit)],
            (Kind::Assert(assert), Some(input)) => {
                let problems = "array_join(collect_list(concat(problem, ' (', failures, '): ', \
                                array_join(coalesce(samples, array()), '; '))), '\\n')";
                let report = format!("concat({}, {problems})", string(&format!("assert `{}`:\n", node.label())));
                let report = if assert.warn_only { report } else { format!("raise_error({report})") };
                vec![format!("SELECT {report} FROM (SELECT * FROM {input}) GROUP BY true")]
            }
            (Kind::File(file), _) if file_holds_a_secret(file) => return self.obstacle(node, HOLDS_A_SECRET.into()),
            (Kind::File(file), Some(input)) => match data_source(file) {
                // Spark empties the folder first, so the rows are computed before it starts.
                Ok(using) => vec![
                    format!("CACHE TABLE {input}_out AS SELECT * FROM {input}"),
                    format!(
                        "INSERT OVERWRITE DIRECTORY {} USING {using} SELECT * FROM {input}_out",
                        string(&file.path.value)
                    ),
                    format!("UNCACHE TABLE {input}_out"),
                    format!("DROP VIEW {input}_out"),
                ],
                Err(why) => return self.obstacle(node, why.into()),
            },
            (Kind::Stdout(_) | Kind::Assert(_) | Kind::File(_), None) if !node.inputs.is_empty() => {
                return self.heading(node, ": its input needs a run");
            }
            _ => return self.obstacle(node, format!("Spark SQL cannot do this `{}` stage", node.stage.type_name)),
        };
        self.heading(node, "");
        statements.iter().for_each(|statement| self.add(statement));
    }

    fn obstacle(&mut self, node: &Node, why: String) {
        self.heading(node, &format!(": {why}"));
        self.script.obstacles.push((node.label(), why));
    }

    fn heading(&mut self, node: &Node, remark: &str) {
        self.script.text +=
            &format!("\n-- {}\n", quote::comment(&format!("{} ({}){remark}", node.label(), node.stage.span)));
    }

    fn add(&mut self, statement: &str) {
        self.flush();
        self.script.text += &format!("{statement};\n");
    }

    fn flush(&mut self) {
        self.script.text.extend(self.views.pending.drain(..).map(|pending| pending.statement + ";\n"));
    }
}

/// What follows `USING`, or why a script cannot write this file.
fn data_source(file: &File) -> Result<String, &'static str> {
    let times = "timestampNTZFormat 'yyyy-MM-dd HH:mm:ss.SSSSSS', timestampFormat 'yyyy-MM-dd HH:mm:ss.SSSSSSx'";
    let csv = |separator: &str| {
        let exact = "header 'true', escape '\"', ignoreLeadingWhiteSpace 'false', ignoreTrailingWhiteSpace 'false'";
        Ok(format!("csv OPTIONS (sep {}, {exact}, {times})", string(separator)))
    };
    match file.format {
        _ if file.path.has_hole() || file.path.to_string() != file.path.value || file.path.value.starts_with('~') => {
            Err("its path is known only in a run")
        }
        _ if file.append || file.is_partitioned() => Err("a script cannot append or replace partitions safely"),
        _ if !matches!(file.source, FileSource::Input) || !file.options.is_empty() || file.compression.is_some() => {
            Err("its options are DuckDB's")
        }
        // Spark would empty a folder such as `out` or `.`, whatever else is in it.
        _ if !file.path.value.to_lowercase().ends_with(&format!(".{}", file.format.extension())) => {
            Err("its path does not end in its format")
        }
        Format::Parquet => Ok("parquet".into()),
        Format::Csv => csv(","),
        Format::Tsv => csv("\t"),
        Format::JsonLines => Ok(format!("json OPTIONS (ignoreNullFields 'false', {times})")),
        _ => Err("Spark SQL cannot write its format"),
    }
}

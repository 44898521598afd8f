//! Runs a pipeline's jobs in order, each in an empty folder, with stand-ins for the providers'
//! checkouts, artifacts and caches. It panics at anything that it does not know.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use plugsmith_testkit::{TempDir, run, scratch, tool};
use serde_json::{Value, json};

use crate::forge::{READ, WRITE};
use crate::{bash, path_with};

pub type Variables = BTreeMap<String, String>;

/// One run of a pipeline.
pub struct Run<'a> {
    /// The folder that a checkout copies.
    pub source: &'a Path,
    /// Outlives the run.
    pub caches: &'a Path,
    /// The machine's own.
    pub machine: Variables,
    /// GitHub's contexts by their dotted names, such as `vars.X`. GitLab gets the `vars` too, and
    /// both give the `secrets` to the environment `release` alone.
    pub context: Variables,
    /// All that was printed.
    pub log: String,
    pub store: TempDir,
}

/// The name of the job that failed.
pub type Ended = Result<(), String>;

/// The jobs of a file in the order written, which a JSON value would lose.
fn jobs(text: &str, key: Option<&str>) -> (Value, Vec<String>) {
    let yaml: serde_norway::Value = serde_norway::from_str(text).unwrap();
    let table = key.map_or(&yaml, |key| &yaml[key]).as_mapping().unwrap();
    let names = table.keys().map(|name| name.as_str().unwrap().to_owned());
    (serde_json::to_value(&yaml).unwrap(), names.collect())
}

fn text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

fn entries(table: &Value) -> impl Iterator<Item = (String, String)> {
    let entries = table.as_object().into_iter().flatten();
    entries.map(|(name, value)| (name.clone(), text(value)))
}

fn items(value: &Value) -> Vec<Value> {
    let one = || Vec::from_iter(Some(value.clone()).filter(|it| !it.is_null()));
    value.as_array().cloned().unwrap_or_else(one)
}

/// The rows of a matrix with `include` or with one axis; one empty row if there is none.
fn rows(matrix: &Value) -> Vec<Value> {
    match matrix.as_object().and_then(|axes| axes.iter().next()) {
        None => vec![json!({})],
        Some((axis, values)) if axis == "include" => items(values),
        Some((axis, values)) => items(values).iter().map(|it| json!({ axis: it })).collect(),
    }
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    tool(to, "cp", [Path::new("-r"), &from.join("."), Path::new(".")]);
}

/// GitHub's expressions, as far as the workflows use them.
fn evaluate(expression: &str, context: &Variables) -> String {
    let expression = expression.trim();
    if let Some((left, right)) = expression.split_once("&&") {
        return [left, right]
            .iter()
            .all(|it| evaluate(it, context) == "true")
            .to_string();
    }
    for (operator, same) in [("==", true), ("!=", false)] {
        if let Some((left, right)) = expression.split_once(operator) {
            return ((evaluate(left, context) == evaluate(right, context)) == same).to_string();
        }
    }
    match expression.split_once('(') {
        Some(("!cancelled", _)) => "true".into(),
        Some(("hashFiles", _)) => "hash".into(),
        Some(("fromJSON", rest)) => evaluate(rest.trim_end_matches(')'), context),
        Some(_) => panic!("unknown function in {expression}"),
        None if expression.starts_with('\'') => expression.trim_matches('\'').into(),
        None => context.get(expression).cloned().unwrap_or_default(),
    }
}

fn expand(value: &Value, context: &Variables) -> String {
    let text = text(value);
    let mut pieces = text.split("${{");
    let first = pieces.next().unwrap().to_owned();
    pieces.fold(first, |done, piece| {
        let (expression, rest) = piece.split_once("}}").unwrap();
        done + &evaluate(expression, context) + rest
    })
}

fn holds(step: &Value, context: &Variables) -> bool {
    let condition = step["if"].as_str().unwrap_or("'true'");
    evaluate(condition.trim_matches(['$', '{', '}']), context) == "true"
}

impl Run<'_> {
    fn script(&mut self, folder: &Path, script: &str, variables: &Variables) -> bool {
        let ran = run(bash(folder, script).envs(&self.machine).envs(variables));
        self.log += &(ran.stdout + &ran.stderr);
        ran.code == Some(0)
    }

    /// An empty folder, at the same path for every job as on a hosted runner.
    fn workspace(&self) -> PathBuf {
        let folder = self.caches.with_file_name("workspace");
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir(&folder).unwrap();
        folder
    }

    fn visible(&self, has_secrets: bool) -> Variables {
        let mut context = self.context.clone();
        context.retain(|name, _| has_secrets || !name.starts_with("secrets."));
        context
    }

    pub fn github(&mut self, workflow: &str) -> Ended {
        let (workflow, names) = jobs(workflow, Some("jobs"));
        let mut done = Vec::new();
        for name in names {
            let job = &workflow["jobs"][&name];
            let mut context = self.visible(job["environment"] == "release");
            if !holds(job, &context) || !items(&job["needs"]).iter().all(|it| done.contains(it)) {
                continue;
            }
            let token = match job["permissions"]["contents"].as_str() {
                Some("write") => WRITE,
                Some(_) => READ,
                None => "",
            };
            context.insert("github.token".into(), token.into());
            let matrix = expand(&job["strategy"]["matrix"], &context);
            for (index, row) in rows(&serde_json::from_str(&matrix).unwrap())
                .iter()
                .enumerate()
            {
                let mut context = context.clone();
                context.extend(entries(row).map(|(key, value)| (format!("matrix.{key}"), value)));
                context.insert("strategy.job-index".into(), index.to_string());
                let variables = entries(&workflow["env"]).collect();
                if !self.steps(&job["steps"], &self.workspace(), &mut context, variables) {
                    return Err(name);
                }
                for (key, value) in entries(&job["outputs"]) {
                    let value = expand(&value.into(), &context);
                    self.context
                        .insert(format!("needs.{name}.outputs.{key}"), value);
                }
            }
            done.push(name.into());
        }
        Ok(())
    }

    /// The steps of a job or of a composite action.
    pub fn steps(
        &mut self,
        steps: &Value,
        folder: &Path,
        context: &mut Variables,
        mut variables: Variables,
    ) -> bool {
        let temporary = scratch();
        let [output, path] = ["output", "path"].map(|name| temporary.path().join(name));
        for (name, file) in [("GITHUB_OUTPUT", &output), ("GITHUB_PATH", &path)] {
            variables.insert(name.into(), file.display().to_string());
        }
        let mut saves = Vec::new();
        for step in items(steps) {
            if !holds(&step, context) {
                continue;
            }
            let Some(script) = step["run"].as_str() else {
                saves.extend(self.action(&step, folder, context));
                continue;
            };
            assert!(
                !script.contains("${{"),
                "an expression would be code in:\n{script}"
            );
            let mut own = variables.clone();
            own.extend(entries(&step["env"]).map(|(name, it)| (name, expand(&it.into(), context))));
            fs::write(&output, "").unwrap();
            if !self.script(folder, script, &own) {
                return false;
            }
            for line in fs::read_to_string(&output).unwrap().lines() {
                let (key, value) = line.split_once('=').unwrap();
                context.insert(
                    format!("steps.{}.outputs.{key}", text(&step["id"])),
                    value.into(),
                );
            }
            if let Ok(added) = fs::read_to_string(&path) {
                variables.insert("PATH".into(), path_with(Path::new(added.trim_end())));
            }
        }
        saves
            .iter()
            .filter(|(from, _)| from.exists())
            .for_each(|(from, to)| copy(from, to));
        true
    }

    /// Returns what to save in a cache at the end of the job, and where.
    fn action(
        &mut self,
        step: &Value,
        folder: &Path,
        context: &Variables,
    ) -> Option<(PathBuf, PathBuf)> {
        let with = |key: &str| step["with"].get(key).map(|it| expand(it, context));
        let path = folder.join(with("path").unwrap_or_default());
        let store = self.store.path();
        match text(&step["uses"]).split('@').next().unwrap() {
            "actions/checkout" => {
                assert_ne!(
                    context["github.token"], "",
                    "a checkout needs `contents: read`"
                );
                copy(self.source, folder);
            }
            "actions/upload-artifact" => {
                let artifact = store.join(with("name").unwrap());
                assert!(!artifact.exists(), "{artifact:?} is uploaded twice");
                copy(&path, &artifact);
                // An artifact keeps neither hidden files nor modes.
                let drop = "find . -mindepth 1 -name '.*' -prune -exec rm -r {} + -o -type f -exec chmod 644 {} +";
                run(&mut bash(&artifact, drop)).exits(0);
            }
            "actions/download-artifact" => {
                let download =
                    r#"mkdir -p "$0"; for artifact in $1; do cp -r "$artifact/." "$0"; done"#;
                assert!(with("name").is_some() || step["with"]["merge-multiple"] == true);
                run(bash(store, download)
                    .arg(&path)
                    .args(with("name").or(with("pattern"))))
                .exits(0);
            }
            "actions/cache" => {
                return Some(self.restore(&with("restore-keys").or(with("key")).unwrap(), path));
            }
            "github/codeql-action/upload-sarif" => {
                fs::copy(with("sarif_file").unwrap(), store.join("uploaded.sarif")).unwrap();
            }
            other => panic!("unknown action {other}"),
        }
        None
    }

    fn restore(&self, key: &str, path: PathBuf) -> (PathBuf, PathBuf) {
        let cache = self.caches.join(key.replace('/', "_"));
        if cache.exists() {
            copy(&cache, &path);
        }
        (path, cache)
    }

    pub fn gitlab(&mut self, pipeline: &str) -> Ended {
        let (pipeline, names) = jobs(pipeline, None);
        let is_tag = self.context["github.ref_type"] == "tag";
        let tag = if is_tag {
            self.context["github.ref_name"].clone()
        } else {
            String::new()
        };
        for name in names
            .into_iter()
            .filter(|name| pipeline[name].get("script").is_some())
        {
            let job = &pipeline[&name];
            if let Some(rules) = job.get("rules") {
                assert_eq!(rules, &json!([{"if": "$CI_COMMIT_TAG"}]));
                if !is_tag {
                    continue;
                }
            }
            for (index, row) in rows(&job["parallel"]["matrix"][0]).iter().enumerate() {
                let all = [&pipeline["variables"], &job["variables"], row]
                    .into_iter()
                    .flat_map(entries);
                let mut variables: Variables = all
                    .map(|(key, it)| (key, it.replace("$CI_COMMIT_TAG", &tag)))
                    .collect();
                for (key, value) in self.visible(job["environment"]["name"] == "release") {
                    if let Some(("vars" | "secrets", key)) = key.split_once('.') {
                        variables.insert(key.into(), value);
                    }
                }
                let folder = &self.workspace();
                if !variables.contains_key("GIT_STRATEGY") {
                    copy(self.source, folder);
                }
                let cache = job["cache"]["paths"][0].as_str();
                let cache =
                    cache.map(|path| self.restore(&format!("{name}{index}"), folder.join(path)));
                for earlier in items(job.get("needs").unwrap_or(&job["dependencies"])) {
                    copy(&self.store.path().join(text(&earlier)), folder);
                }
                let lines = [
                    items(&pipeline["default"]["before_script"]),
                    items(&job["script"]),
                ]
                .concat();
                let script: Vec<_> = lines.iter().map(text).collect();
                if !self.script(folder, &script.join("\n"), &variables) {
                    return Err(name);
                }
                for path in items(&job["artifacts"]["paths"]).iter().map(text) {
                    copy(
                        &folder.join(&path),
                        &self.store.path().join(&name).join(&path),
                    );
                }
                cache
                    .iter()
                    .filter(|(from, _)| from.exists())
                    .for_each(|(from, to)| copy(from, to));
            }
        }
        Ok(())
    }
}

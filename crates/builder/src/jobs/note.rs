//! `.note.dlopen`, as the UAPI Group's "dlopen() Metadata for ELF Files" defines it.

use crate::manifest::Dlopen;

/// C source for a note that lists `libraries`.
pub fn source(libraries: &[Dlopen]) -> String {
    let entry = |library: &Dlopen| {
        let mut entry = serde_json::json!(library);
        entry["soname"] = serde_json::json!([library.soname]);
        entry
    };
    let json = serde_json::Value::from_iter(libraries.iter().map(entry)).to_string();
    let size = json.len() + 1;
    let text: String = json.bytes().map(|byte| format!("\\{byte:03o}")).collect();
    format!(
        r#"__attribute__((used, aligned(4), section(".note.dlopen")))
static const struct {{
    unsigned name_size, text_size, type;
    char name[4], text[{padded}];
}} plugsmith_dlopen = {{4, {size}, 0x407c0c0a, "FDO", "{text}"}};
"#,
        padded = size.next_multiple_of(4),
    )
}

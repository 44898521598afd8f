//! Enough of GitHub's and GitLab's release APIs for the real `gh` and `curl`. It listens on a
//! socket in the test's folder, and both are configured to reach nothing else.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use plugsmith_testkit::write;
use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

const GITHUB: &str = "http://api.github.localhost";
const GITLAB: &str = "http://gitlab.localhost/api/v4";
/// The address of plugsmith's own releases.
pub const DOWNLOADS: &str = "http://downloads.localhost/plugsmith";
/// A token that may read, and one that may also write.
pub const READ: &str = "token-to-read";
pub const WRITE: &str = "token-to-write";

#[derive(Default)]
pub struct State {
    /// As the API lists them, the newest first.
    pub releases: Vec<Value>,
    /// By `TAG/NAME`.
    pub files: BTreeMap<String, Vec<u8>>,
    /// Whether the list of releases is refused.
    pub is_down: bool,
}

pub struct Forge {
    pub state: Arc<Mutex<State>>,
    /// What makes the clients talk to it.
    pub variables: Vec<(String, String)>,
    server: Arc<Server>,
}

impl Forge {
    pub fn start(folder: &Path) -> Self {
        let socket = folder.join("forge");
        let server = Arc::new(Server::http_unix(&socket).unwrap());
        write(
            folder,
            "clients/config.yml",
            format!("http_unix_socket: {socket:?}\n"),
        );
        write(
            folder,
            "clients/.curlrc",
            format!("unix-socket = {socket:?}\n"),
        );
        let clients = folder.join("clients").display().to_string();
        let variables = [
            ("CURL_HOME", clients.as_str()),
            ("GH_CONFIG_DIR", &clients),
            ("GH_HOST", "github.localhost"),
            ("GH_NO_UPDATE_NOTIFIER", "1"),
            ("CI_API_V4_URL", GITLAB),
            ("CI_PROJECT_ID", "7"),
            ("CI_JOB_TOKEN", WRITE),
        ];
        let state = Arc::new(Mutex::new(State::default()));
        let (listener, shared) = (server.clone(), state.clone());
        std::thread::spawn(move || {
            for mut request in listener.incoming_requests() {
                let mut body = Vec::new();
                request.as_reader().read_to_end(&mut body).unwrap();
                let has = |token| {
                    request
                        .headers()
                        .iter()
                        .any(|it| it.value.as_str().ends_with(token))
                };
                // `gitlab-ci-token:token-to-write`, for basic authentication.
                let may_write = has(WRITE) || has("Z2l0bGFiLWNpLXRva2VuOnRva2VuLXRvLXdyaXRl");
                let (method, url) = (request.method().as_str(), request.url());
                let allowed = may_write
                    || (method == "GET" || url == "/graphql")
                        && (has(READ) || url.starts_with("/plugsmith/"));
                let answer = allowed.then(|| shared.lock().unwrap().answer(method, url, body));
                let (status, body) = answer.unwrap_or((403, b"{}".into()));
                let kind = Header::from_bytes("Content-Type", "application/json").unwrap();
                let _ = request.respond(
                    Response::from_data(body)
                        .with_status_code(status)
                        .with_header(kind),
                );
            }
        });
        Self {
            state,
            variables: variables
                .map(|(name, value)| (name.into(), value.into()))
                .into(),
            server,
        }
    }

    /// Writes the files that a published release lists into `folder`.
    pub fn download(&self, tag: &str, folder: &Path) {
        let state = self.state.lock().unwrap();
        let release = state
            .releases
            .iter()
            .find(|it| it["tag_name"] == tag)
            .unwrap();
        assert_ne!(release["draft"], true);
        let assets = &release["assets"];
        for asset in assets.get("links").unwrap_or(assets).as_array().unwrap() {
            let mut path = asset["url"].as_str().unwrap().rsplit('/');
            let (name, tag) = (path.next().unwrap(), path.next().unwrap());
            write(
                folder,
                asset["name"].as_str().unwrap(),
                &state.files[&format!("{tag}/{name}")],
            );
        }
    }
}

impl Drop for Forge {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

impl State {
    fn answer(&mut self, method: &str, url: &str, body: Vec<u8>) -> (u16, Vec<u8>) {
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let path = ["/repos/acme/acme", "/api/v4/projects/7"]
            .iter()
            .fold(path, |path, it| path.trim_start_matches(it));
        let parts: Vec<_> = path.split('/').skip(1).collect();
        let sent = || serde_json::from_slice::<Value>(&body).unwrap();
        let find = |tag: &str| self.releases.iter().position(|it| it["tag_name"] == tag);
        let found = match (method, parts.as_slice()) {
            ("GET", ["releases"]) => (!self.is_down).then(|| json!(self.releases)),
            ("GET", ["releases", "tags", tag]) => find(tag).map(|at| self.releases[at].clone()),
            (
                "GET",
                ["assets" | "plugsmith", tag, name] | ["packages", "generic", "release", tag, name],
            ) => {
                let file = self.files.get(&format!("{tag}/{name}"));
                return file.map_or((404, Vec::new()), |file| (200, file.clone()));
            }
            ("PUT", ["packages", "generic", "release", tag, name]) => {
                self.files.insert(format!("{tag}/{name}"), body);
                Some(json!({}))
            }
            // gh asks whether the tag exists, and for a draft of that name.
            ("POST", ["graphql"]) if String::from_utf8_lossy(&body).contains("ref(") => {
                Some(json!({"data": {"repository": {"ref": {"id": "1"}}}}))
            }
            ("POST", ["graphql"]) => Some(json!({"data": {"repository": {"release": null}}})),
            ("POST", ["releases"]) => {
                let mut release = sent();
                let tag = release["tag_name"].as_str().unwrap().to_owned();
                if release["assets"].is_null() {
                    release["assets"] = json!([]);
                    release["url"] = format!("{GITHUB}/releases/{tag}").into();
                    release["upload_url"] = format!("{GITHUB}/uploads/{tag}{{?name,label}}").into();
                }
                self.releases.insert(0, release.clone());
                Some(release)
            }
            ("POST", ["uploads", tag]) => find(tag).map(|at| {
                let name = query
                    .split('&')
                    .find_map(|it| it.strip_prefix("name="))
                    .unwrap();
                let asset = json!({"name": name, "url": format!("{GITHUB}/assets/{tag}/{name}")});
                self.releases[at]["assets"]
                    .as_array_mut()
                    .unwrap()
                    .push(asset.clone());
                self.files.insert(format!("{tag}/{name}"), body);
                asset
            }),
            ("PATCH", ["releases", tag]) => find(tag).map(|at| {
                self.releases[at]["draft"] = sent()["draft"].clone();
                self.releases[at].clone()
            }),
            _ => None,
        };
        found.map_or((404, b"{}".into()), |value| (200, value.to_string().into()))
    }
}

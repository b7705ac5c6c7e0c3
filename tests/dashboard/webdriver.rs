//! As much of WebDriver as the tests need.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{Process, eventually, request};

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";

pub struct Browser {
    url: String,
    _driver: Process,
}

impl Browser {
    pub fn start() -> Self {
        let driver = Command::new("chromedriver")
            .arg("--port=0")
            .stdout(Stdio::piped())
            .spawn();
        let mut driver =
            Process(driver.expect("these tests need chromium and chromedriver on the PATH"));
        let mut lines = BufReader::new(driver.0.stdout.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let port = lines.find_map(|line| {
            line.split_once("successfully on port ")?
                .1
                .trim_end_matches('.')
                .parse::<u16>()
                .ok()
        });
        std::thread::spawn(move || lines.for_each(drop));

        let mut arguments = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-dev-shm-usage",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--window-size=1280,900",
        ];
        // Chromium refuses to run as root with its sandbox.
        if Command::new("id")
            .arg("-u")
            .output()
            .is_ok_and(|id| id.stdout == b"0\n")
        {
            arguments.push("--no-sandbox");
        }
        let options = json!({ "goog:chromeOptions": { "args": arguments }, "goog:loggingPrefs": { "browser": "SEVERE" } });
        let mut browser = Self {
            url: format!("http://127.0.0.1:{}/session", port.unwrap()),
            _driver: driver,
        };
        let started = browser.call("", json!({ "capabilities": { "alwaysMatch": options } }));
        browser.url += &format!("/{}", started["sessionId"].as_str().unwrap());
        browser
    }

    pub fn open(&self, url: &str) {
        self.call("/url", json!({ "url": url }));
    }

    pub fn click(&self, selector: &str) {
        self.call(
            &format!("/element/{}/click", self.element(selector)),
            json!({}),
        );
    }

    pub fn fill(&self, selector: &str, text: &str) {
        self.call(
            &format!("/element/{}/value", self.element(selector)),
            json!({ "text": text }),
        );
    }

    pub fn press(&self, key: &str) {
        let strokes = ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key }));
        self.call(
            "/actions",
            json!({ "actions": [{ "type": "key", "id": "keyboard", "actions": strokes }] }),
        );
    }

    pub fn emulate_phone(&self) {
        let screen = json!({ "width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": true });
        self.call(
            "/goog/cdp/execute",
            json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": screen }),
        );
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.call(
            "/execute/sync",
            json!({ "script": format!("return {expression}"), "args": [] }),
        )
    }

    /// Waits until the text of the first match passes the test.
    #[track_caller]
    pub fn await_text(&self, selector: &str, test: impl Fn(&str) -> bool) -> String {
        let script = json!({ "script": "return document.querySelector(arguments[0])?.textContent", "args": [selector] });
        eventually(selector, || {
            let text = self.try_call("/execute/sync", &script).ok()?;
            text.as_str().filter(|text| test(text)).map(str::to_owned)
        })
    }

    /// Script errors, failed loads and breaches of the content security policy.
    pub fn errors(&self) -> Value {
        self.call("/se/log", json!({ "type": "browser" }))
    }

    fn element(&self, selector: &str) -> String {
        let query = json!({ "using": "css selector", "value": selector });
        let found = eventually(selector, || self.try_call("/element", &query).ok());
        found
            .as_object()
            .unwrap()
            .values()
            .next()
            .unwrap()
            .as_str()
            .unwrap()
            .to_owned()
    }

    fn call(&self, path: &str, body: Value) -> Value {
        self.try_call(path, &body)
            .unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    fn try_call(&self, path: &str, body: &Value) -> Result<Value, String> {
        let reply = request(
            "POST",
            &format!("{}{path}", self.url),
            &[],
            &body.to_string(),
        );
        if reply.status == 200 {
            Ok(reply.json()["value"].take())
        } else {
            Err(reply.body)
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        request("DELETE", &self.url, &[], "");
    }
}

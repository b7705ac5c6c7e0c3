//! What a person does, in headless Chromium.

use serde_json::json;

use crate::support::{Folder, MARKUP};
use crate::webdriver::{Browser, ENTER, TAB};

fn assert_markup_is_text(browser: &Browser, selector: &str) {
    browser.await_text(selector, |text| text.contains(MARKUP));
    assert_eq!(
        browser.evaluate("document.querySelectorAll('#injected, main img').length"),
        0
    );
}

#[test]
fn a_job_is_launched_watched_stopped_and_restarted_and_its_skips_are_read() {
    let directory = Folder::new();
    directory.books(10_000, |id| match id {
        3 => MARKUP,
        _ if id % 1000 == 0 => "",
        _ => "1999",
    });
    directory.write("brake", "");
    let server = directory.serve(&[]);
    let browser = Browser::start();
    browser.open(&server.login);
    assert_eq!(
        browser.evaluate("[location.search, document.cookie]"),
        json!(["", ""])
    );

    browser.click("[aria-label='Launch catalog']");
    browser.await_text("form", |text| text.contains("The CSV file of books."));
    browser.fill("[name='param.input']", "books.csv");
    browser.fill("[name='param.brake']", "brake");
    browser.fill("[name='param.note']", &format!("{MARKUP}{ENTER}"));
    assert_markup_is_text(&browser, ".pairs");
    assert_eq!(
        server.get("/api/executions").json()["executions"],
        json!([]),
        "it asks first"
    );
    browser.click("#confirm");

    let read = |text: &str| text.replace(',', "").parse::<u64>().unwrap();
    let first = read(&browser.await_text("#read", |text| read(text) > 0));
    browser.evaluate("document.querySelector('[href$=stop]').focus()");
    browser.await_text("#read", |text| read(text) > first);
    browser.await_text("#rate", |text| read(text) > 0);
    assert_eq!(
        browser.evaluate("document.querySelector('progress').value > 0"),
        true
    );
    assert_markup_is_text(&browser, "#parameters");

    // The focus has survived the updates.
    browser.press(ENTER);
    browser.click("#confirm");
    browser.await_text("#status", |text| text == "STOPPED");

    std::fs::remove_file(directory.path("brake")).unwrap();
    browser.click("[href$=restart]");
    browser.click("#confirm");
    browser.await_text("#status", |text| text == "COMPLETED");
    browser.await_text("#written", |text| text == "9,989");
    browser.await_text(".ruler", |text| text.contains("#1") && text.contains("#2"));
    assert_eq!(
        browser.evaluate("document.querySelectorAll('.timeline path.stopped').length"),
        1
    );

    browser.click("[href$=skips]");
    assert_markup_is_text(&browser, "#skips .why");
    assert_markup_is_text(&browser, "#skips pre");
    browser.click("#groups a");
    browser.await_text("#skips pre", |text| text == "1000,Book 1000,");
    assert_eq!(
        browser.evaluate("document.querySelectorAll('#skips li').length"),
        10
    );
    browser.fill("[name=search]", &format!("Book 7000{ENTER}"));
    browser.await_text("#skips pre", |text| text == "7000,Book 7000,");
    assert_eq!(browser.errors(), json!([]));
}

#[test]
fn an_error_shows_its_causes_and_every_page_suits_a_phone_and_a_keyboard() {
    let directory = Folder::new();
    directory.books(20, |id| if id == 1 { MARKUP } else { "1999" });
    directory.run(&[
        "catalog",
        "--input",
        "books.csv",
        "--note",
        &"long".repeat(100),
    ]);
    directory.run(&["publish", "--refusal", MARKUP]);
    let server = directory.serve(&[]);
    let browser = Browser::start();
    browser.open(&format!("{}/executions/2", server.url));
    browser.fill("[name=token]", &format!("{}{ENTER}", server.token));

    assert_markup_is_text(&browser, ".causes");
    assert_eq!(
        browser.evaluate(
            "[...document.querySelectorAll('.causes li')].map(cause => cause.textContent)"
        ),
        json!([
            "step `send`",
            "cannot publish",
            "the shop refused the key [secret]",
            MARKUP
        ])
    );
    [TAB, ENTER, TAB, TAB, TAB, ENTER]
        .into_iter()
        .for_each(|key| browser.press(key));
    browser.await_text("h1", |text| text == "Abandon publish #2?");
    browser.click("#confirm");
    browser.await_text("#status", |text| text == "ABANDONED");

    browser.emulate_phone();
    for path in [
        "/",
        "/jobs/catalog",
        "/jobs/publish/launch",
        "/executions",
        "/executions/1",
        "/executions/1/skips",
    ] {
        browser.open(&format!("{}{path}", server.url));
        let overflows = "[...document.querySelectorAll('html, .card')].some(box => box.scrollWidth \
            > box.clientWidth)";
        assert_eq!(
            browser.evaluate(&format!("[innerWidth, {overflows}]")),
            json!([360, false]),
            "{path}"
        );
    }
}

#[test]
fn a_search_goes_on_by_itself_through_many_skips() {
    let directory = Folder::new();
    directory.books(120_000, |id| {
        if id == 5 || id == 119_999 {
            "needle"
        } else {
            ""
        }
    });
    directory.run(&[
        "catalog",
        "--input",
        "books.csv",
        "--set",
        "import.chunk=10000",
    ]);
    let server = directory.serve(&[]);
    let browser = Browser::start();

    let first = server.get("/api/executions/1/skips?search=needle").json();
    assert_eq!(
        first["next"],
        json!({ "after_step": "import", "after_record": 100_000 })
    );
    assert_eq!(first["skips"].as_array().unwrap().len(), 1);

    browser.open(&format!(
        "{}/executions/1/skips?search=needle&token={}",
        server.url, server.token
    ));
    browser.await_text("#skips li:nth-child(2):last-child pre", |text| {
        text == "119999,Book 119999,needle"
    });
    assert_eq!(
        browser.evaluate("document.querySelector('[rel=next]')"),
        json!(null)
    );
}

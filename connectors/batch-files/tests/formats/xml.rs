use std::fs;

use batch_runtime::prelude::*;
use batch_runtime::testing::TestJob;
use jiff::civil::{Date, date};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::support::{Outcome, assert_has, case, file_in, read};
use crate::typed_output::{Awkward, awkward, write};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct One<T> {
    v: T,
}

fn records<T>(text: &str) -> Outcome<T>
where
    T: DeserializeOwned + Clone + std::fmt::Debug + PartialEq + Send + 'static,
{
    let test = TestJob::new().unwrap();
    let path = file_in(&test, "in.xml", text);
    read(|| XmlReader::new(&path, "r"))
}

#[test]
fn text_with_elements_in_it_is_not_cut() {
    let mixed = read(|| XmlReader::<One<String>>::new(case("mixed_content.xml"), "r"));
    assert_has(&mixed.skips[0].error, &["`v`", "others inside"]);
    let ends = records::<One<Option<String>>>(
        "<a><r><v>not <b>safe</b></v></r><r><v><b>x</b></v></r></a>",
    );
    assert_eq!((ends.items.len(), ends.skips.len()), (0, 2));
}

#[test]
fn an_element_that_holds_the_records_is_not_one() {
    for (text, numbers) in [
        ("<R><head/><r><v>1</v></r><r v='2'/></R>", &[1, 2][..]),
        ("<R at='1'><r><v>1</v></r></R>", &[1]),
        ("<r xmlns='u'>\n<r><v>1</v></r><r v='2'/></r>", &[1, 2]),
        ("<a><R><r v='1'/><r v='2'/></R></a>", &[1, 2]),
        ("<R/>", &[]),
        ("<R>\n</R>", &[]),
        ("<R><v>1</v></R>", &[1]),
        ("<r v='1'/>", &[1]),
    ] {
        let items = records::<One<Option<u8>>>(text).items;
        assert_eq!(
            items,
            numbers
                .iter()
                .map(|&n| One { v: Some(n) })
                .collect::<Vec<_>>(),
            "{text}"
        );
    }
}

#[test]
fn attributes_and_zones_do_not_hide_a_value() {
    let text = "<a><r><v lang='en'/></r><r><v lang='en'>7</v></r></a>";
    assert_eq!(
        records::<One<Option<String>>>(text).items,
        [None, Some("7".into())].map(|v| One { v })
    );
    assert_eq!(
        records::<One<Option<u8>>>(text).items,
        [None, Some(7)].map(|v| One { v })
    );
    assert_eq!(
        records::<One<String>>(text).items,
        ["", "7"].map(|v| One { v: v.into() })
    );
    assert_eq!(
        records::<serde_json::Value>(text).items[0],
        serde_json::json!({ "v": { "lang": "en" } })
    );

    let days = records::<One<Date>>(
        "<a><r v='2026-04-03Z'/><r v='2026-04-03+02:00'/><r v='2026-04-03-11:00'/></a>",
    );
    assert_eq!(days.items, [date(2026, 4, 3); 3].map(|v| One { v }));
}

#[test]
fn a_field_that_no_record_has_is_named() {
    let absent = |text| records::<One<Option<u8>>>(text).step.absent_fields;
    assert_eq!(absent("<a><r><w><v>1</v></w></r><r w='1'/></a>"), ["v"]);
    assert_eq!(absent("<a><r/><r><x:V xmlns:x='u'/></r><r/></a>"), [""; 0]);
    assert_eq!(absent("<a><r/><r v = '1'/></a>"), [""; 0]);
}

#[test]
fn the_root_can_be_that_of_a_payment_file() {
    let test = TestJob::new().unwrap();
    let path = test.path("pain.xml");
    let writer = || {
        XmlWriter::new(&path, "Document/Init/PmtInf", "Tx")
            .attribute("xmlns", "urn:a&b")
            .child("PmtInf", "Nm", "Å & B")
            .child("Init", "GrpHdr", &One { v: 2 })
            .encoding("iso-8859-1")
    };
    let items = ["é", "€", "b"].map(|v| One { v: v.to_owned() });
    assert_has(&write(&test, &items, writer).unwrap()[0], &["'€'"]);
    let text: String = fs::read(&path)
        .unwrap()
        .into_iter()
        .map(char::from)
        .collect();
    assert_eq!(
        text.replace('\n', ""),
        "<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?><Document xmlns=\"urn:a&amp;b\"><Init><GrpHdr>\
         <v>2</v></GrpHdr><PmtInf><Nm>Å &amp; B</Nm><Tx><v>é</v></Tx><Tx><v>b</v></Tx></PmtInf>\
         </Init></Document>"
    );
    assert_eq!(
        read(|| XmlReader::<One<String>>::new(&path, "Tx")).items[0],
        items[0]
    );

    let refused = |writer: &dyn Fn() -> XmlWriter| {
        write(&TestJob::new().unwrap(), &items, writer).unwrap_err()
    };
    assert_has(
        refused(&|| writer().attribute("xsi:type", "a")),
        &["well-formed"],
    );
    assert_has(
        refused(&|| writer().child("Nowhere", "a", "b")),
        &["Nowhere"],
    );
}

#[test]
fn what_is_written_is_read_back() {
    for seed in 0..3 {
        let mut items = awkward(seed, 60);
        for item in &mut items {
            // An empty element is `None`, and the keys of a map would have to be names.
            item.text.take_if(|text| text.is_empty());
            item.map = None;
            item.list
                .take_if(|list| list.len() < 2 || list.iter().flatten().any(String::is_empty));
        }
        let test = TestJob::new().unwrap();
        let path = test.path("out");
        let refused = write(&test, &items, || XmlWriter::new(&path, "r", "r")).unwrap();
        let count = items.len();
        items.retain(|item| {
            let mut texts = item.list.iter().flatten().chain([&item.text]).flatten();
            !texts.any(|text| text.contains(['\0', '\u{1b}', '\u{ffff}']))
        });
        assert_eq!(refused.len(), count - items.len());
        let back = read(|| XmlReader::<Awkward>::new(&path, "r")).items;
        assert_eq!(back.len(), items.len());
        back.iter()
            .zip(&items)
            .for_each(|(back, item)| assert_eq!(back, item));
    }
}

#[test]
fn white_space_in_an_attribute_is_read_back() {
    #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
    struct Amount {
        #[serde(rename = "@Ccy")]
        currency: String,
        #[serde(rename = "$text")]
        value: String,
    }
    let items = [" a\tb\nc\r\n", "\"'<&"].map(|text| One {
        v: Amount {
            currency: text.into(),
            value: text.into(),
        },
    });
    let test = TestJob::new().unwrap();
    let path = test.path("out");
    write(&test, &items, || XmlWriter::new(&path, "a", "r")).unwrap();
    assert_eq!(
        read(|| XmlReader::<One<Amount>>::new(&path, "r")).items,
        items
    );
}

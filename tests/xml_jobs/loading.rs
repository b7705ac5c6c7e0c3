//! What is accepted and refused before anything runs.

use batch_runtime::{prelude::*, xml::Components};

use crate::{Site, note};

#[track_caller]
fn refused(site: &Site, message: &str) {
    let run = site.expect("run j", 2);
    run.says("jobs.xml");
    run.says(message);
    assert!(!site.path("batch.db").exists());
}

#[test]
fn jobs_load_from_a_beans_file_with_prefixes() {
    let site = Site::of_file(
        "\u{feff}<?xml version='1.0' encoding='UTF-8'?>
        <beans:beans xmlns:beans='http://www.springframework.org/schema/beans'
            xmlns:batch='http://www.springframework.org/schema/batch'
            xmlns:xsi='http://www.w3.org/2001/XMLSchema-instance' xsi:schemaLocation='batch spring-batch.xsd'>
          <!-- Two jobs may use one step id. -->
          <batch:job id='one'><batch:step id='a'><batch:tasklet ref='note'/></batch:step></batch:job>
          <batch:job id='two'>
            <batch:description>The second
              job</batch:description>
            <batch:step id='a'><batch:tasklet ref='note'/></batch:step>
          </batch:job>
        </beans:beans>",
    );
    site.expect("run one", 0);
    site.expect("run two", 0);
    assert_eq!(site.notes(), "a a");
    assert!(
        site.expect("jobs", 0)
            .json
            .to_string()
            .contains("The second job")
    );
}

#[test]
fn a_faulty_chunk_is_refused_with_its_line() {
    let valid = "reader='ten' writer='table' commit-interval='2'";
    let skippable =
        |inner| format!("<skippable-exception-classes>{inner}</skippable-exception-classes>");
    let cases = [
        (
            "reader='tne' writer='table'".into(),
            String::new(),
            "the program has no reader `tne`; did you mean `ten`?",
        ),
        (
            "reader='table' writer='table'".into(),
            String::new(),
            "the program has no reader `table`, only a writer",
        ),
        (
            "reader='ten'".into(),
            String::new(),
            "<chunk> needs the attribute `writer`",
        ),
        (
            "reader='ten' writer='table'".into(),
            String::new(),
            "<chunk> needs the attribute `commit-interval`",
        ),
        (
            valid.replace('2', "0"),
            String::new(),
            "`commit-interval` is \"0\", and must be a whole number from 1",
        ),
        (
            valid.replace("table", "itemWriter"),
            String::new(),
            "the item types differ: reader `ten` gives `xml_app::Row`",
        ),
        (
            format!("{valid} processor='text'"),
            String::new(),
            "the item types differ: processor `text` gives",
        ),
        (
            valid.replace("'ten'", "'itemReader' processor='text'"),
            String::new(),
            "the item types differ: reader",
        ),
        (
            format!("{valid} skip-limt='1'"),
            String::new(),
            "<chunk> takes no attribute `skip-limt`; did you mean",
        ),
        (
            format!("{valid} retry-limit='2'"),
            String::new(),
            "`retry-limit` needs <retryable-exception-classes>",
        ),
        (
            valid.into(),
            skippable(""),
            "<skippable-exception-classes> needs `skip-limit`",
        ),
        (
            format!("{valid} skip-limit='1'"),
            skippable(""),
            "<skippable-exception-classes> needs an <include>",
        ),
        (
            format!("{valid} skip-limit='1'"),
            skippable("<include class='Oops'/>"),
            "the program has no error class",
        ),
        (
            valid.into(),
            "<streams/>".into(),
            "<chunk> takes no element <streams>",
        ),
    ];
    for (attributes, inner, message) in cases {
        let site = Site::new(&format!(
            "<step id='a'>\n<tasklet>\n<chunk {attributes}>{inner}</chunk></tasklet></step>"
        ));
        refused(&site, &format!("line 4: {message}"));
    }
}

#[test]
fn a_faulty_flow_is_refused_with_its_line() {
    let chunk = "<tasklet><chunk reader='ten' writer='table' commit-interval='2'/></tasklet>";
    let cases = [
        (
            note("b", "", "") + &note("c", "", ""),
            "step `c` cannot be reached",
        ),
        (
            note("b", "next='nowhere'", ""),
            "this <job> has no step `nowhere`; the choices are a, b",
        ),
        (
            note("b", "", "<stop on='*' restart='nowhere'/>"),
            "this <job> has no step `nowhere`",
        ),
        (note("a", "", ""), "the id `a` is used twice"),
        (note("b[2]", "", ""), "\"b[2]\" is not an id"),
        (
            note("b", "next='a'", "<end on='*'/>"),
            "`next` cannot stand beside transitions",
        ),
        (
            note("b", "", "<end on='*'/><fail on='*'/>"),
            "two transitions have on=\"*\"",
        ),
        (
            note("b", "", "<end on='COMPLETE'/>"),
            "step `b` has no transition for COMPLETED",
        ),
        (
            note("b", "", "<end on='*' exit-code='FINE'/>"),
            "<end> takes no attribute `exit-code`",
        ),
        (
            note("b", "parent='base'", ""),
            "<step> takes no attribute `parent`",
        ),
        (
            note("b", "allow-start-if-complete='yes'", ""),
            "`allow-start-if-complete` is \"yes\", and must be true or",
        ),
        (
            note("b", "", "<tasklet ref='note'/>"),
            "<step> takes one <tasklet>",
        ),
        (
            note("b", "", "<listeners/>"),
            "<step> takes no element <listeners>",
        ),
        (note("b", "", "stray"), "<step> holds text"),
        (
            note("b", "xmlns='urn:other'", ""),
            "<step> is in the namespace urn:other",
        ),
        ("<step id='b'/>".into(), "<step> needs a <tasklet>"),
        (
            "<step id='b'><tasklet/></step>".into(),
            "<tasklet> needs either",
        ),
        (
            "<stpe id='b'/>".into(),
            "<job> takes no element <stpe>; did you mean `step`?",
        ),
        (
            "<decision id='b' decider='thrice'/>".into(),
            "<decision> needs a transition",
        ),
        (
            "<split id='b'/>".into(),
            "<split> takes from 1 to 64 <flow>",
        ),
        (
            format!(
                "<split id='b'><flow>{}</flow></split>",
                note("c", "next='a'", "")
            ),
            "this <flow> has no step `a`",
        ),
        (
            format!("<step id='b'>{chunk}<stop on='FAILED' restart='b'/><end on='*'/></step>"),
            "step `b` can be reached again",
        ),
        (
            "<step id='b' next='d'><tasklet ref='say'/></step><decision id='d' decider='thrice'/>"
                .replace("'thrice'/>", "'thrice'><end on='*'/></decision>"),
            "`thrice` declares the parameter `status` differently",
        ),
    ];
    for (states, message) in cases {
        refused(
            &Site::new(&format!("{}\n{states}", note("a", "next='b'", ""))),
            &format!("line 3: {message}"),
        );
    }
    refused(
        &Site::new(&note("a", "next='a'", "")),
        "line 2: step `a` leads into a loop that never ends",
    );
}

#[test]
fn a_faulty_file_is_refused() {
    let job = format!("<job id='j'>{}</job>", note("a", "", ""));
    let cases = [
        (String::new(), "line 1: this is not well-formed XML"),
        (
            "<job id='j'>\n<step>\n</job>".into(),
            "line 3: this is not well-formed XML",
        ),
        (
            "<job id='j'>\n<step>".into(),
            "line 2: the file ends before its elements are closed",
        ),
        ("<jobs/>".into(), "line 1: the root is <jobs>"),
        ("<beans/>".into(), "line 1: <beans> holds no <job>"),
        (
            "<job id='j'/>".into(),
            "line 1: <job> needs at least one <step>",
        ),
        (
            format!("<beans>{job}\n{job}</beans>"),
            "line 2: two jobs have the id `j`",
        ),
        (
            format!("<beans>{job}\n<bean id='r'/></beans>"),
            "line 2: <beans> takes no element <bean>; register",
        ),
        (
            format!("\n<!DOCTYPE job [<!ENTITY e SYSTEM 'jobs.xml'>]>{job}"),
            "line 2: a DOCTYPE is not allowed",
        ),
        (
            "<job>".repeat(100_000),
            "line 1: elements are nested more than 32 deep",
        ),
        (job + &" ".repeat(1 << 20), "longer than 1 MiB"),
    ];
    for (xml, message) in cases {
        refused(&Site::of_file(xml), message);
    }
    refused(
        &Site::of_file(b"<job>\n<!-- caf\xe9 --></job>"),
        "line 2: this is not UTF-8",
    );
    let site = Site::of_file("");
    site.remove("jobs.xml");
    refused(&site, "cannot load the jobs of jobs.xml");
}

#[test]
fn a_name_is_registered_once() {
    let components = Components::new()
        .error("Busy", Errors::any())
        .error("Busy", Errors::none());
    assert!(
        components
            .parse("<job/>")
            .unwrap_err()
            .to_string()
            .contains("two components as `Busy`")
    );
}

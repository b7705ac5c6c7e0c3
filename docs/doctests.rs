//! Compiles and runs the code in the manual.

#[cfg(doctest)]
macro_rules! pages {
    ($($(#[$condition:meta])* $name:ident: $file:literal,)*) => {$(
        $(#[$condition])*
        #[doc = include_str!($file)]
        mod $name {}
    )*};
}

#[cfg(doctest)]
pages! {
    tutorial: "tutorial.md",
    dsl: "dsl.md",
    failure_and_restart: "failure-and-restart.md",
    files: "files.md",
    databases: "databases.md",
    pipelines: "pipelines.md",
    connectors: "connectors.md",
    operating: "operating.md",
    scaling: "scaling.md",
    testing: "testing.md",
    #[cfg(feature = "dashboard")]
    dashboard: "dashboard.md",
    #[cfg(feature = "xml")]
    xml_jobs: "xml-jobs.md",
}

//! What each format makes of awkward files, and that it reads back what it wrote.

mod delimited;
mod ignored;

mod support;

//! `init`, `plan`, `build` and `merge`, on projects in folders with a space in their name.

mod archives;
mod blame;
mod cmake;
mod device;
mod edits;
mod foreign;
mod gate;
mod incremental;
mod interruption;
mod libraries;
mod meson;
mod names;
mod ownership;
mod project;
mod scale;
mod sources;
mod unnoticed;

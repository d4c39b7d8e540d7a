//! Builds the parts of DuckDB's parser that every database shares, so that a second core can do it.
//!
//! DuckDB builds them on first use: its grammar late in opening a database, and its keywords in the first query.
//! That is a fifth of a short command. Its C interface reaches neither without an open database.

use std::ffi::{CStr, c_void};

use super::engine::duckdb_version;

/// The release whose C++ functions these are. With any other, nothing is built early.
const KNOWN_VERSION: &str = "2.0.0";
const GRAMMAR: &CStr = c"_ZN6duckdb15CompiledGrammar14DefaultGrammarEv";
const KEYWORDS: &CStr = c"_ZN6duckdb19DuckDBKeywordHelper8InstanceEv";

/// Room for a `shared_ptr`. C returns more than two words through memory, as C++ returns that class.
#[repr(C)]
struct Returned([usize; 3]);

/// Gives whether both parts were found.
pub fn build_parser_tables() -> bool {
    let (Some(grammar), Some(keywords)) = (function(GRAMMAR), function(KEYWORDS)) else { return false };
    // SAFETY: In this release both take no argument and guard a static against other threads. The first returns a
    // `shared_ptr`, which is never released, and the second a reference.
    unsafe {
        std::mem::transmute::<*mut c_void, extern "C" fn() -> std::mem::MaybeUninit<Returned>>(grammar)();
        std::mem::transmute::<*mut c_void, extern "C" fn() -> *const c_void>(keywords)();
    }
    true
}

fn function(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: The name ends with a NUL.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    (!address.is_null() && duckdb_version() == KNOWN_VERSION).then_some(address)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::execute::engine::Engine;

    #[test]
    fn the_pinned_library_has_both_and_opens_meanwhile() {
        let opening = std::thread::spawn(Engine::open);
        assert!(build_parser_tables(), "read these functions' signatures in the new DuckDB, and name its version");
        assert_eq!(opening.join().unwrap().unwrap().number("select 7").unwrap(), 7);
    }
}

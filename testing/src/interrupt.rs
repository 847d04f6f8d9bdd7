//! Signals, which must leave no half-written file.

use crate::output::remark;

/// Makes Ctrl-C say so. A process that was told to ignore it goes on ignoring it.
pub fn watch(is_quiet: bool) {
    // A limit on a file's size is then an error like a full disk's.
    // SAFETY: it takes no pointer.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    let _ = ctrlc::try_set_handler(move || {
        let _held = reticulite::io::discard_drafts();
        if !is_quiet {
            remark("interrupted");
        }
        // Dying of the signal tells a shell to leave its loop too.
        // SAFETY: neither call takes a pointer.
        unsafe {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            libc::raise(libc::SIGINT);
        }
    });
}

"""Camera images: their messages, the spool that buffers them, and the clips cut from it."""

"""One page's controller: messages in, replies out. It knows no socket or Panel."""

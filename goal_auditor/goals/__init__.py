"""Goals that outlive one audit: the gate, the supervisor and the socket that agents reach them on."""

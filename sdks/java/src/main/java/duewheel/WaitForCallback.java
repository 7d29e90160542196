package duewheel;

import java.time.Duration;

/** Return it from a handler to be called again once a callback has come. If none comes in time, the attempt fails. */
public record WaitForCallback(Duration timeout) {}

package duewheel;

/**
 * What became of a command.
 *
 * @param outcome "created", "changed" or "unchanged", or from a batch also "rejected"
 * @param refusal null unless the command was rejected
 */
public record Applied(String jobId, String outcome, long version, RefusedException refusal) {}

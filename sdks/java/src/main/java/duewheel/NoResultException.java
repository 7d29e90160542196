package duewheel;

/** The job failed or was cancelled, or it succeeded with a result that could not be kept. */
public final class NoResultException extends RuntimeException {
  private final transient JobState job;

  NoResultException(JobState job, String reason) {
    super("the job \"" + job.jobId() + "\" is " + job.status() + ": " + reason);
    this.job = job;
  }

  public JobState job() {
    return job;
  }
}

package duewheel;

/** Logs a failure that can last when it begins and when it ends, and not at every try. */
final class OutageLog {
  static final System.Logger LOGGER = System.getLogger("duewheel");

  private final String subject;
  private volatile boolean isFailing;

  OutageLog(String subject) {
    this.subject = subject;
  }

  boolean isFailing() {
    return isFailing;
  }

  void report(Exception error) {
    if (!isFailing) {
      LOGGER.log(System.Logger.Level.WARNING, subject + " is held up, and will keep trying: " + error.getMessage());
    }
    isFailing = true;
  }

  void clear() {
    if (isFailing) {
      LOGGER.log(System.Logger.Level.INFO, subject + " works again");
    }
    isFailing = false;
  }
}

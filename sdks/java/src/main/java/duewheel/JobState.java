package duewheel;

import com.fasterxml.jackson.databind.JsonNode;

/**
 * A job as a server shows it.
 *
 * @param json all of its fields, as in the HTTP API
 */
public record JobState(String jobId, String type, String status, long version, JsonNode json) {
  static JobState of(JsonNode json) {
    String status = json.path("status").asText();
    return new JobState(
        json.path("job_id").asText(), json.path("type").asText(), status, json.path("version").asLong(), json);
  }

  public boolean isFinished() {
    return status.equals("SUCCEEDED") || status.equals("FAILED") || status.equals("CANCELLED");
  }
}

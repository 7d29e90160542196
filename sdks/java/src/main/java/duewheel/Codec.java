package duewheel;

import com.fasterxml.jackson.databind.JsonNode;

/**
 * Transforms the values that duewheel stores, as by encrypting them. Neither method is called for null. The kind is
 * "payload", "result", "checkpoint" or "callback".
 */
public interface Codec {
  JsonNode encode(JsonNode value, String jobId, String kind) throws Exception;

  JsonNode decode(JsonNode value, String jobId, String kind) throws Exception;
}

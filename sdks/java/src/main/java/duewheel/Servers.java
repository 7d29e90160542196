package duewheel;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.SerializationFeature;
import com.fasterxml.jackson.databind.cfg.JsonNodeFeature;
import com.fasterxml.jackson.databind.json.JsonMapper;
import java.net.http.HttpClient;
import java.util.Arrays;
import java.util.List;

/**
 * Where the servers are, and how payloads and results become JSON.
 *
 * @param token null if the servers need none
 * @param codec null for none
 */
public record Servers(List<String> urls, String token, ObjectMapper json, HttpClient http, Codec codec) {
  /** Reads no number as a double, which could round it. It has the Jackson modules that are on the class path. */
  static final ObjectMapper DEFAULT_JSON = JsonMapper.builder()
      .findAndAddModules()
      .enable(DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS)
      .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES)
      .disable(DeserializationFeature.ACCEPT_FLOAT_AS_INT)
      .disable(SerializationFeature.WRITE_DATES_AS_TIMESTAMPS)
      .disable(SerializationFeature.WRITE_DURATIONS_AS_TIMESTAMPS)
      .disable(JsonNodeFeature.STRIP_TRAILING_BIGDECIMAL_ZEROES)
      .build();

  public Servers {
    if (urls.isEmpty() || !urls.stream().allMatch(url -> url.matches("https?://\\S+"))) {
      throw new IllegalArgumentException("the url must look like http://10.0.0.5:7420");
    }
    urls = urls.stream().map(url -> url.replaceAll("/$", "")).toList();
    token = token == null || token.isBlank() ? null : token.strip();
  }

  /** Takes a server's address, or several with commas between. */
  public static Servers at(String url, String token) {
    HttpClient http = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    return new Servers(Arrays.stream(url.split(",")).map(String::strip).toList(), token, DEFAULT_JSON, http, null);
  }

  /** Reads DUEWHEEL_URL, which defaults to loopback, and DUEWHEEL_TOKEN. */
  public static Servers fromEnvironment() {
    String token = System.getenv().getOrDefault("DUEWHEEL_TOKEN", "").split(",", 2)[0];
    return at(System.getenv().getOrDefault("DUEWHEEL_URL", "http://127.0.0.1:7420"), token);
  }

  public Servers withJson(ObjectMapper mapper) {
    return new Servers(urls, token, mapper, http, codec);
  }

  /** The clients and the workers of a type need the same codec. */
  public Servers withCodec(Codec value) {
    return new Servers(urls, token, json, http, value);
  }

  /** Leaves out the token and the addresses, which can hold secrets. */
  @Override
  public String toString() {
    return "Servers[" + urls.size() + "]";
  }
}

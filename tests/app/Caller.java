import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;

/** Java's client as it comes, which offers to upgrade each plain connection to HTTP/2. */
public class Caller {
    static final HttpClient CLIENT = HttpClient.newHttpClient();

    static String post(String url, String body) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(url)).POST(HttpRequest.BodyPublishers.ofString(body));
        var response = CLIENT.send(request.build(), HttpResponse.BodyHandlers.ofString());
        if (response.statusCode() >= 300) throw new IllegalStateException(response.body());
        return response.body();
    }

    public static void main(String[] arguments) throws Exception {
        String api = arguments[0] + "/v1", name = arguments[1], model = api + "/models/" + name;
        post(api + "/datasets?name=" + name, "x,y\n1,2\n2,4\n3,6\n");
        post(model + "/train?wait=60",
            "{\"dataset\": \"" + name + "\", \"target\": \"y\", \"algorithm\": \"linear_regression\"}");
        System.out.println(post(model + "/predict", "{\"rows\": [{\"x\": 4}]}"));
    }
}

"""The HTTP libraries of several languages, with their defaults. Each client reads ``Errand.line``s."""

from training.recording import errands
from training.recording.errands import Web
from training.recording.host import write
from training.recording.lab import Lab
from training.recording.scene import scene

PYTHON_ERRANDS = r"""
import sys
errands = []
for line in sys.stdin:
    method, url, kind, body = line.rstrip("\n").split("\t")
    errands.append((method, url, {"Content-Type": kind} if body else {}, body.encode() or None))
"""

URLLIB = """
from urllib.request import Request, urlopen
for method, url, headers, body in errands:
    urlopen(Request(url, body, headers, method=method)).read()
"""

REQUESTS = """
import requests
session = requests.Session()
for number, (method, url, headers, body) in enumerate(errands):
    (session if number % 2 else requests).request(method, url, headers=headers, data=body).raise_for_status()
"""

AIOHTTP = """
import aiohttp, asyncio
async def main():
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        for method, url, headers, body in errands:
            async with session.request(method, url, headers=headers, data=body) as response:
                await response.read()
asyncio.run(main())
"""

HTTPX = """
import httpx
with httpx.Client(http2=True, follow_redirects=True, timeout=30) as client:
    for method, url, headers, body in errands:
        client.request(method, url, headers=headers, content=body).raise_for_status()
"""

GO = r"""
package main
import ("bufio"; "io"; "log"; "net/http"; "os"; "strings")
func main() {
    for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
        errand := strings.Split(lines.Text(), "\t")
        request, _ := http.NewRequest(errand[0], errand[1], strings.NewReader(errand[3]))
        if errand[2] != "" { request.Header.Set("Content-Type", errand[2]) }
        response, err := http.DefaultClient.Do(request)
        if err != nil || response.StatusCode >= 400 { log.Fatal(errand, err) }
        io.Copy(io.Discard, response.Body)
        response.Body.Close()
    }
}
"""

NODE = r"""
for (const line of (await import("fs")).readFileSync(0, "utf8").split("\n").filter(Boolean)) {
    const [method, url, kind, body] = line.split("\t");
    const response = await fetch(url, body ? {method, body, headers: {"Content-Type": kind}} : {});
    if (!response.ok) throw new Error(line);
    await response.arrayBuffer();
}
process.exit();
"""

JAVA = r"""
import java.net.*;
import java.net.http.*;
public class Client {
    public static void main(String[] arguments) throws Exception {
        var client = HttpClient.newBuilder().followRedirects(HttpClient.Redirect.NORMAL).build();
        for (var line : new String(System.in.readAllBytes()).split("\n")) {
            var errand = line.split("\t", -1);
            if (errand[3].isEmpty()) {
                URI.create(errand[1]).toURL().openStream().readAllBytes();
                continue;
            }
            var request = HttpRequest.newBuilder(URI.create(errand[1])).header("Content-Type", errand[2])
                .method(errand[0], HttpRequest.BodyPublishers.ofString(errand[3])).build();
            if (client.send(request, HttpResponse.BodyHandlers.ofString()).statusCode() >= 400) throw new Error(line);
        }
    }
}
"""

PERL = r"""
use LWP::UserAgent;
while (<STDIN>) {
    chomp;
    my ($method, $url, $kind, $body) = split /\t/;
    my $request = HTTP::Request->new($method, $url, $body ? ["Content-Type" => $kind] : [], $body);
    my $response = LWP::UserAgent->new->request($request);
    $response->is_success or die $response->status_line;
}
"""

PHP = r"""<?php
foreach (file("php://stdin", FILE_IGNORE_NEW_LINES) as $number => $line) {
    [$method, $url, $kind, $body] = explode("\t", $line);
    if ($number % 2) {
        $options = $body ? ["method" => $method, "header" => "Content-Type: $kind", "content" => $body] : [];
        $answer = file_get_contents($url, false, stream_context_create(["http" => $options]));
    } else {
        $curl = curl_init($url);
        curl_setopt_array($curl, [CURLOPT_FAILONERROR => true, CURLOPT_FOLLOWLOCATION => true]);
        if ($body) curl_setopt_array($curl, [
            CURLOPT_CUSTOMREQUEST => $method, CURLOPT_POSTFIELDS => $body, CURLOPT_HTTPHEADER => ["Content-Type: $kind"]
        ]);
        $answer = curl_exec($curl);
    }
    if ($answer === false) exit(1);
}
"""

RUBY = r"""
require "net/http"
STDIN.each_line(chomp: true) do |line|
  method, url, kind, body = line.split("\t")
  uri = URI(url)
  Net::HTTP.start(uri.host, uri.port, use_ssl: uri.scheme == "https") do |http|
    response = http.send_request(method, uri.request_uri, body, body && {"Content-Type" => kind})
    abort line if response.code.to_i >= 400
  end
end
"""


def _run_errands(lab: Lab, command: str, runs: int = 3) -> None:
    """Each run of the client starts without connections or TLS sessions."""
    web = Web(lab)
    for _ in range(runs):
        lab.desk.run(command, "".join(errand.line for errand in web.errands(20)))


def _run_python(lab: Lab, source: str) -> None:
    _run_errands(lab, f"/usr/bin/python3 {write('client.py', PYTHON_ERRANDS + source)}")


@scene("train", errands.PACKAGES)
def python_urllib(lab: Lab) -> None:
    _run_python(lab, URLLIB)


@scene("train", f"python3-requests {errands.PACKAGES}")
def python_requests(lab: Lab) -> None:
    _run_python(lab, REQUESTS)


@scene("train", f"python3-aiohttp {errands.PACKAGES}")
def python_aiohttp(lab: Lab) -> None:
    _run_python(lab, AIOHTTP)


@scene("evaluate", f"python3-httpx python3-h2 {errands.PACKAGES}")
def python_httpx(lab: Lab) -> None:
    _run_python(lab, HTTPX)


@scene("train", f"golang-go {errands.PACKAGES}")
def go(lab: Lab) -> None:
    lab.desk.run(f"go build -o client {write('client.go', GO)}")
    _run_errands(lab, "./client", runs=5)


@scene("train", f"nodejs {errands.PACKAGES}")
def node(lab: Lab) -> None:
    _run_errands(lab, f"node {write('client.mjs', NODE)}")


@scene("evaluate", f"default-jdk-headless {errands.PACKAGES}")
def java(lab: Lab) -> None:
    lab.desk.run(f"""
        keytool -importcert -noprompt -file {lab.authority.root} -keystore trusted -storepass changeit
        javac {write("Client.java", JAVA)}
    """)
    _run_errands(lab, "java -Djavax.net.ssl.trustStore=trusted -Djavax.net.ssl.trustStorePassword=changeit Client")


@scene("train", f"libwww-perl {errands.PACKAGES}")
def perl(lab: Lab) -> None:
    _run_errands(lab, f"perl {write('client.pl', PERL)}", runs=2)


@scene("train", f"php-cli php-curl {errands.PACKAGES}")
def php(lab: Lab) -> None:
    _run_errands(lab, f"php {write('client.php', PHP)}")


@scene("evaluate", f"ruby {errands.PACKAGES}")
def ruby(lab: Lab) -> None:
    _run_errands(lab, f"ruby {write('client.rb', RUBY)}")

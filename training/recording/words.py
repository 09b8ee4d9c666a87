"""Names and texts for the scenes. ``Lab.share`` divides each list by position, so add at the ends."""

WELL_KNOWN = """
    github.com www.wikipedia.org www.mozilla.org api.github.com download.docker.com cdn.jsdelivr.net
    storage.googleapis.com s3.amazonaws.com www.bbc.co.uk dl.google.com api.stripe.com hooks.slack.com
    download.microsoft.com www.kernel.org ftp.gnu.org raw.githubusercontent.com www.python.org nodejs.org
    graph.microsoft.com api.twilio.com www.apache.org cdnjs.cloudflare.com archive.org api.openweathermap.org
    releases.hashicorp.com www.nytimes.com gitlab.com stackoverflow.com www.postgresql.org sourceforge.net
""".split()

LITTLE_KNOWN = """
    www.harbourlanebakery.co.uk api.fleetwisp.io downloads.tessellate-cad.com www.stadtwerke-lindau-ost.de
    status.quillbase.app mirror.netzfeld.ch shop.velo-atelier42.fr files.brightmoor-labs.org portal.kvk-nordvik.no
    app.ledgerling.co eu2.api.parcelhop.net www.fernhollowvets.com cdn3.pixmoor.com updates.acmeplot.dev
    www.osk-zielonka.pl telemetry.gridsense-iot.com b2b.hn-werkzeuge.de www.cantinadelponte.it
    ingest-7f3a.logharbor.io ws.tidetables.info static.mxqlabs.xyz www.sakuragi-kogyo.co.jp lic.optiray3d.com
    booking.alpenhof-gries.at d2k8x1vq7w3m5p.cloudfront.net oakridge-prod-4821.s3.amazonaws.com
    rota-app-eu.azurewebsites.net www.clubnautico-almar.es nas-holm.duckdns.org api.zxmeter.cn
    www.ferragens-uniao.com.br repo.tuxfield.nl data.riverwatch.org.nz crm.pbw-consulting.biz
    notes.wrenfield.me sync.fotokiste.online
""".split()

INSIDE = [f"{name}.corp.example" for name in "intranet files ci artifacts inventory tickets nas01 build-02 erp".split()]

SEARCHES = (
    "rock & roll",
    "O'Brien's report (final)",
    'where\'s the "select all" button?',
    "select a plan from the list",
    "union membership and dues",
    "drop off or pick up",
    "table 4 -- results",
    "C++ vector<int> size()",
    "Q&A: order by Friday",
    "50% off; ends 31/12",
    "insert into slot [B]",
    "d'Artagnan & l'hôtel",
    "update settings set-up guide",
    "a < b and b > c",
    "R&D budget {draft}",
    "café crème brûlée",
    '27" monitor | 4K',
    "men's or women's shoes",
    "delete from favourites",
    "sleep (8 hours) and memory",
    "東京 天気",
    "film script 'alert' scene",
    "C:\\Users\\Public\\Documents",
    "price >= $20 & <= $45",
    "cat & dog sitting",
    "group by age, having fun",
    "AT&T invoice #1042",
    "ping pong; table tennis",
    "Größe 42/44 (blau)",
    "who's on call -- week 12",
    "holiday calendar",
    "printer setup",
    "expense policy",
)

PARAGRAPHS = (
    "Select the rows you need from the table, then drop the file on the form (it's at the top).",
    'The union\'s reply was "no" -- see sections 3 & 4 [attached], where the terms are set out.',
    "If stock < 10 or demand > supply, order by noon; don't wait for Monday's update.",
    'Menu: fish & chips (£9.50), chef\'s "special" pie, crème brûlée. 10% off for groups of 6+!',
    "To restart: open Settings > System, select 'Restart' and wait. Logs are in /var/log/app/.",
    "We can't insert the new part into the frame: it's 2.5\" too wide {measured twice} & rather heavy.",
    "Minutes:\n* budget (approved)\n* R&D's plan -- postponed\n* delete old accounts from the list, if any",
    "See https://www.example.org/guide?page=2&lang=en#setup or write to <help@corp.example>.",
    "Total = (net + tax) * 1.02; values like 'n/a' and NULL count as 0. That's all, or nearly.",
)

FILE_NAMES = (
    "Q3 report (final).txt",
    "R&D plan.csv",
    "notes [draft].txt",
    "minutes-2024-03.txt",
    "price list, v2.csv",
    "what's new.txt",
)

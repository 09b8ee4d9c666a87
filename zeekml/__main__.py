from zeekml.cli import main

raise SystemExit(main())

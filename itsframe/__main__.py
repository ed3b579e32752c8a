from itsframe.cli.app import main

raise SystemExit(main())

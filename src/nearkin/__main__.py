from nearkin.cli import main

raise SystemExit(main())

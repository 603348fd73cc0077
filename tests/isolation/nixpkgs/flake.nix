# A stand-in for nixpkgs, so that the flake can be evaluated offline. Nothing here can be built.
{
  outputs = { self }:
    let
      named = make: names: builtins.listToAttrs (map (name: { inherit name; value = make name; }) names);
      packagesFor = system:
        let
          # Serialising the arguments evaluates all of them, and lets a test read them back.
          make = name: arguments: derivation { inherit name system; builder = "/none"; given = builtins.toJSON arguments; };
          plain = named (name: make name { });
          pythonPackages = plain (builtins.fromJSON (builtins.readFile ./python.json)) // {
            buildPythonPackage = arguments: make arguments.pname arguments;
          };
        in
        plain [
          "bashInteractive" "bubblewrap" "cargo" "coreutils" "diffutils" "findutils" "gawk" "gcc" "git" "gnugrep"
          "gnumake" "gnused" "gnutar" "go" "gzip" "nodejs" "procps" "ripgrep" "rustc" "util-linux" "uv"
        ] // {
          python3 = make "python3" { } // { withPackages = choose: make "python3-env" (choose pythonPackages); };
          dockerTools = plain [ "binSh" "usrBinEnv" "caCertificates" "fakeNss" ] // {
            buildLayeredImage = make "image";
          };
          lib.makeBinPath = packages: builtins.concatStringsSep ":" (map (package: "${package}/bin") packages);
          mkShell = make "shell";
          writeShellScriptBin = make;
        };
    in
    { legacyPackages = named packagesFor [ "x86_64-linux" "aarch64-linux" "aarch64-darwin" ]; };
}

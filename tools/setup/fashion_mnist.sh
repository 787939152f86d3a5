# shellcheck shell=bash
# Finds or fetches the demo's data: Fashion-MNIST, by Zalando Research, under the MIT licence.

# The sums are of the unpacked files, since distributions pack them anew.
declare -A fashion_mnist_sha256=(
  ["t10k-images-idx3-ubyte.gz"]=5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b
  ["t10k-labels-idx1-ubyte.gz"]=0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34
  ["train-images-idx3-ubyte.gz"]=c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888
  ["train-labels-idx1-ubyte.gz"]=bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9
)

# download_fashion_mnist URL FOLDER fetches the files that the folder lacks.
download_fashion_mnist() {
  local name sum
  mkdir -p "$2"
  for name in "${!fashion_mnist_sha256[@]}"; do
    if [[ -f $2/$name ]]; then continue; fi
    say "Downloading $1/$name into $2"
    sum=$(curl --fail --location --silent --show-error --retry 3 --output "$2/partial" "$1/$name" &&
      gzip --decompress --stdout <"$2/partial" | sha256sum) || :
    if [[ $sum != "${fashion_mnist_sha256[$name]} "* ]]; then
      rm -f "$2/partial"
      die "could not get a sound copy of $1/$name; TB_FASHION_MNIST_URL can name a mirror"
    fi
    mv "$2/partial" "$2/$name"
  done
}

# Prints the folder that holds the data: Debian's, or else a download from its publishers.
fashion_mnist_folder() {
  local folder=/usr/share/datasets/fashion-mnist
  local publishers=http://fashion-mnist.s3-website.eu-central-1.amazonaws.com
  if [[ -n ${TB_FASHION_MNIST_URL:-} || ! -d $folder ]]; then
    folder=$cache/fashion-mnist
    download_fashion_mnist "${TB_FASHION_MNIST_URL:-$publishers}" "$folder"
  fi
  echo "$folder"
}
